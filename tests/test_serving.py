"""Real gunicorn: starting, the cap on sockets, and draining."""

import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from sqlalchemy import event
from websockets.exceptions import ConnectionClosed, InvalidStatus

from envoy_flask import serving
from envoy_flask.errors import SetupError
from tests.support.host import PREFIX, calls_of
from tests.support.processes import LIGHT_MODEL
from tests.support.provider_server import Reply
from tests.support.servers import PASSWORD, ROOT, Server, environment
from tests.support.waiting import until


def test_serve_needs_only_an_empty_folder_and_keeps_threads_for_pages(tmp_path, provider):
    unset = {"ENVOY_DATABASE_URL": None, "ENVOY_DATA_DIR": None}
    server = Server(tmp_path, env=provider.env | unset, cold=True)
    program = [sys.executable, "-c", "from envoy_flask.app import main; main()"]
    server.command = [*program, "serve", "--port", str(server.port), "--threads", "4"]
    server.cwd = tmp_path
    with ExitStack() as stack:
        stack.push(server).start()
        admin = server.first_admin("admin")
        live = f"/chats/{admin.new_chat(toolset='basics')}/live"

        for _ in range(3):
            stack.enter_context(admin.socket(live)).recv(30)
        with pytest.raises(InvalidStatus, match="503"), admin.socket(live):
            pass
        assert admin.ask("A private remark", toolset="basics")["messages"][-1]["text"] == "OK."
        assert server.stop() == 0
    assert "takes 3 sockets" in server.log
    assert not re.search(f"private remark|{PASSWORD}|sk-ant|Traceback", server.log)


def test_gunicorn_on_an_old_schema_says_one_line(tmp_path):
    command = [sys.executable, "-m", "gunicorn", "wsgi:app", "-w", "2", "-b", "127.0.0.1:0"]
    result = subprocess.run(command, cwd=ROOT, env=environment(tmp_path), capture_output=True)
    assert result.returncode != 0
    assert result.stderr == b"Error: The database schema is behind. Run: envoy-flask upgrade\n"


def test_port_in_use_is_one_line_and_no_link(make_standalone):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = make_standalone().run("serve", "--port", str(taken.getsockname()[1]))
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Choose another" in result.stderr


def test_unknown_provider_is_found_before_serving(make_standalone):
    with pytest.raises(SetupError, match="'typo'"):
        serving.check_models(make_standalone(ENVOY_MODELS="typo:model").rt)


def test_sigterm_closes_sockets_hands_steps_over_and_finishes_calls(
    make_server, provider, tmp_path
):
    config = ["-c", "python:envoy_flask.gunicorn_config"]
    env = LIGHT_MODEL | {"ENVOY_DRAIN_SECONDS": 100, "ENVOY_LEASE_SECONDS": 300}
    server = make_server(
        "tests.support.slow_host:app", env=env, args=config, prefix=PREFIX, cold=True
    )
    api = server.api("agent")
    paying, talking = api.new_chat(), api.new_chat()
    provider.script(Reply(calls=[("pay", {})]), cut_off := Reply(["Half", " of it"], pause_after=1))
    api.send(paying)
    until((tmp_path / "payments").exists, "the call to start")
    api.send(talking)
    until(cut_off.paused.is_set, "the reply to start")

    with api.socket(f"/chats/{paying}/live") as live:
        live.recv(30)
        server.process.terminate()
        with pytest.raises(ConnectionClosed):
            list(iter(lambda: live.recv(30), None))
    until(cut_off.disconnected.is_set, "the step to be handed over")
    assert server.process.poll() is None
    (tmp_path / "finish").touch()
    assert server.process.wait(30) == 0
    assert len(provider.requests) == 2

    server.cold = False
    server.start()
    until(lambda: len(provider.requests) == 4, "both turns to go on")
    assert [call["status"] for call in calls_of(api.wait(paying, "idle"))] == ["ok"]
    assert [each["text"] for each in api.wait(talking, "idle")["messages"][1:]] == ["OK."]
    assert (tmp_path / "payments").read_text() == "paid\n"


def test_hosts_master_does_not_wait_for_the_database(site):
    connections = []
    event.listen(site.rt.store.engine, "engine_connect", connections.append)
    arbiter = SimpleNamespace(app=SimpleNamespace(callable=site.app))
    serving.pre_fork(arbiter, SimpleNamespace(age=1))
    assert not connections


def test_gunicorn_without_the_hooks_gives_no_thread_to_a_socket(make_server, tmp_path):
    (own := tmp_path / "own.conf.py").write_text("threads = 2")
    server = make_server("tests.support.slow_host:app", args=["-c", str(own)], prefix=PREFIX)
    api = server.api("agent")
    chat_id = api.new_chat()
    with pytest.raises(InvalidStatus, match="503"), api.socket(f"/chats/{chat_id}/live"):
        pass
    assert api.get(f"/chats/{chat_id}/frame").status_code == 200
