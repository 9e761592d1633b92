"""The manual's nginx configuration, in real nginx, with only its ports and paths changed."""

import subprocess
from contextlib import contextmanager

import psutil
from playwright.sync_api import expect

from tests.support.browser import until_heard
from tests.support.manual import code_blocks
from tests.support.programs import free_port, need
from tests.support.servers import PASSWORD
from tests.support.waiting import until

_BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def nginx(folder, site, upstream_port):
    program = need("nginx", "/usr/sbin/nginx", how="Install it: apt-get install nginx")
    openssl = need("openssl", how="Install it: apt-get install openssl")
    folder.mkdir()
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -out envoy.crt -keyout envoy.key"
    )
    subprocess.run([openssl, *certificate.split()], cwd=folder, check=True, capture_output=True)
    port = free_port()
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl", str(folder))
    site = site.replace("127.0.0.1:8000", f"127.0.0.1:{upstream_port}")
    buffers = "".join(f"{name}_temp_path {name};" for name in _BUFFERS)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} "
        f"http {{ access_log access.log; {buffers}\n{site} }}"
    )
    process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
    try:
        until(lambda: psutil.Process(process.pid).net_connections(), "nginx to listen")
        yield f"https://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def approve_a_refund(page, origin, prefix):
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda _: frames.append(socket)))
    page.goto(f"{origin}{prefix}/")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Refund $90 of order").click()
    page.get_by_role("button", name="Approve:").click()
    expect(page.locator(".call", has_text="shop_refund").locator(".badge").first).to_have_text("ok")
    # The badge may have come by a poll, ahead of the socket's first frame.
    chats = f"{origin.replace('https', 'wss')}{prefix}/chats/"
    until_heard(page, lambda: frames and frames[-1].url.startswith(chats))
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["path"]) == (True, prefix or "/")


def test_approval_works_through_nginx_at_the_root_and_under_a_path(make_server, new_page, tmp_path):
    at_root, path_lines = code_blocks("deploying", "nginx")
    root_lines = "".join(at_root[at_root.index("    location /") :].splitlines(keepends=True)[:3])
    demo = {"ENVOY_PLUGINS": "shop", "ENVOY_MODELS": "demo:shop", "ENVOY_SHOP_DEMO_PAUSE": 0}
    server = make_server(env=demo | {"ENVOY_TRUSTED_PROXIES": 1})
    server.add_user("admin", "admin")

    with nginx(tmp_path / "root", at_root, server.port) as origin:
        made_up = {"X-Forwarded-Prefix": "/made-up", "X-Forwarded-For": "127.0.0.9"}
        approve_a_refund(new_page(ignore_https_errors=True, extra_http_headers=made_up), origin, "")
    assert "127.0.0.9" not in server.log

    with nginx(tmp_path / "path", at_root.replace(root_lines, path_lines), server.port) as origin:
        approve_a_refund(new_page(ignore_https_errors=True), origin, "/envoy")
    assert '" 404 ' not in (tmp_path / "path" / "access.log").read_text()
