"""Open streams and sockets end with their person's access, and are told of news."""

import json
import re
from contextlib import ExitStack
from functools import partial

import pytest
from flask import request
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect as open_socket

from envoy_flask.live import viewers
from tests.support.provider_server import Reply
from tests.support.shop import make_call, refund
from tests.support.waiting import until


def socket_of(serve, site, user, path):
    cookie = site.signed_in(user).flask.get_cookie("session").value
    return open_socket(
        serve(site).replace("http", "ws") + path, additional_headers={"Cookie": f"session={cookie}"}
    )


def test_socket_ends_when_only_the_host_knows(site, serve, monkeypatch):
    monkeypatch.setattr(viewers, "RECHECK_SECONDS", 1)
    with socket_of(serve, site, "agent", f"/chats/{site.api().new_chat()}/live") as page:
        page.recv(30)
        site.users["agent"].is_active = False
        with pytest.raises(ConnectionClosed):
            page.recv(20)


def test_hosts_hook_is_asked_about_each_socket_of_a_person(site, serve, monkeypatch):
    monkeypatch.setattr(viewers, "RECHECK_SECONDS", 1)
    refused = set()
    site.app.before_request(lambda: ("No.", 403) if request.args.get("device") in refused else None)
    connect = partial(open_socket, additional_headers=site.api().headers)
    url = serve(site).replace("http", "ws")
    with ExitStack() as stack:
        pages = [stack.enter_context(connect(f"{url}/live?device={name}")) for name in "abcd"]
        for page in pages:
            page.recv(30)
        refused.update("ab")
        for page in pages[:2]:
            with pytest.raises(ConnectionClosed):
                page.recv(20)
        assert all(page.ping().wait(20) for page in pages[2:])


def test_viewers_with_one_sign_in_share_a_check_and_end_together(site):
    checks, ended = [], []
    person, watcher = site.person("agent"), viewers.Viewers(site.rt.store, site.rt.host)

    def viewer(sign_in, **timing):
        def is_admitted():
            checks.append(sign_in)
            return False

        end = partial(ended.append, sign_in)
        return viewers.Viewer(person, sign_in, is_admitted, end, keys=keys, **timing)

    watcher._check_access([first := viewers.Viewer(person, "", lambda: True, print)])
    keys = first.keys
    watcher._check_access([viewer("due"), viewer("due", recheck_at=0), viewer("other")])
    assert (checks, ended) == (["due"], ["due", "due"])


def test_stream_ends_with_its_token_and_each_user_has_a_cap(make_site, provider):
    site = make_site(config={"ENVOY_MAX_STREAMS_PER_USER": 1})
    api = site.api()
    provider.script(silent := Reply(["a", "b"], pause_after=1))
    api.send(chat_id := api.new_chat())
    assert silent.paused.wait(30)
    with api.get(f"/api/chats/{chat_id}/events") as stream:
        assert api.get(f"/api/chats/{chat_id}/events").status_code == 429
        page = site.signed_in()
        page.post(re.search(r"/tokens/\w+/revoke", page.get("/tokens").text)[0])
        assert "event: finish" not in stream.text
    assert site.rt.hub.socket_count == 0


def test_approver_is_told_of_a_call_from_another_process(make_site, serve, shop):
    site, other = make_site(shop.refund()), make_site(shop.refund())
    drawn = site.signed_in("treasurer").get("/sidebar").text
    (digest,) = re.findall(r'data-digest="(\w+)"', drawn)
    with socket_of(serve, site, "treasurer", f"/live?sidebar={digest}") as page:
        assert page.recv(30) == "{}"
        until(lambda: any(each.sidebar.relist_at for each in site.rt.viewers._viewers))
        with pytest.raises(TimeoutError):
            page.recv(0)
        make_call(other.api(), refund(600))
        assert json.loads(page.recv(20)) == {"sidebar": True}


def test_long_reply_reaches_its_page_whole(site, serve, provider):
    provider.script(Reply(["word " * 3000] * 4 + ["The end."]))
    with socket_of(
        serve, site, "agent", f"/chats/{(chat_id := site.api().new_chat())}/live"
    ) as page:
        page.recv(30)
        site.api().send(chat_id)
        while (frame := json.loads(page.recv(30))).get("state") != "idle":
            pass
        assert "The end." in frame["messages"][-1]["html"]
