import json
import socket
import threading

import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from envoy_flask.chats import commands
from envoy_flask.live.markdown import MarkdownStream
from envoy_flask.live.sockets import MAX_BACKLOG_BYTES, NonBlockingSocket, packet
from tests.support.provider_server import Reply
from tests.support.waiting import until


@pytest.fixture
def watch(serve):
    def open_socket(site, chat_id, user="agent"):
        address = f"{serve(site).replace('http', 'ws', 1)}/chats/{chat_id}/live"
        return connect(
            address, additional_headers=site.api(user).headers, proxy=None, max_size=None
        )

    return open_socket


def read_until(client, text):
    frames = []
    while not frames or text not in frames[-1]:
        frames.append(client.recv(timeout=30))
    return frames


def test_first_frame_brings_a_client_up_to_date(site, watch):
    with watch(site, site.api().ask("Hello")["id"]) as client:
        frame = json.loads(client.recv(timeout=30))
    assert (frame["whole"], frame["state"], frame["title"]) == (True, "idle", "Hello")
    assert "OK." in frame["messages"][1]["html"]


def test_page_that_has_just_connected_is_told_of_a_database_outage_and_its_end(site, watch):
    back = threading.Event()

    @event.listens_for(site.rt.store.engine, "before_cursor_execute")
    def refuse(*_):
        if threading.current_thread().name == "envoy-broadcaster" and not back.is_set():
            raise OperationalError("SELECT", None, OSError("The database is away"))

    with watch(site, site.api().new_chat()) as client:
        client.recv(timeout=30)
        assert json.loads(client.recv(timeout=30)) == {"delayed": True}
        back.set()
        assert json.loads(client.recv(timeout=30)) == {"delayed": False}


def test_somebody_elses_chat_has_no_socket(site, watch):
    with pytest.raises(InvalidStatus, match="404"):
        watch(site, site.api().new_chat(), "colleague")


def test_a_page_of_another_site_gets_no_socket(site, serve):
    cookie = site.signed_in().flask.get_cookie("session").value
    address = f"{serve(site).replace('http', 'ws', 1)}/chats/{site.api().new_chat()}/live"
    options = {"additional_headers": {"Cookie": f"session={cookie}"}, "proxy": None}
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, origin="https://example.com", **options)


def test_sockets_are_capped_and_a_closed_one_frees_its_place_and_the_broadcaster(make_site, watch):
    site = make_site(config={"ENVOY_MAX_SOCKETS": 1})
    chat_id = site.api().new_chat()
    with watch(site, chat_id):
        until(lambda: chat_id in site.rt.hub.chat_ids())
        with pytest.raises(InvalidStatus, match="503"):
            watch(site, chat_id)
    until(lambda: site.rt.hub._broadcaster is None)
    with watch(site, chat_id) as client:
        assert client.recv(timeout=30)


def test_socket_counts_against_the_cap_before_its_first_frame(make_site, watch, monkeypatch):
    site = make_site(config={"ENVOY_MAX_SOCKETS": 1})
    counts, feed = [], site.rt.hub.watch
    monkeypatch.setattr(
        site.rt.hub, "watch", lambda *given: counts.append(site.rt.hub.socket_count) or feed(*given)
    )
    with watch(site, site.api().new_chat()):
        assert until(lambda: counts) == [1]


def test_a_reply_streams_and_stops_through_another_worker(make_site, watch, provider):
    writer, reader = make_site(), make_site()
    reply = Reply(["😀 Ünï one", *[" two"] * 900], delay=0.02)
    provider.script(reply)
    chat_id = writer.api().new_chat()
    with watch(reader, chat_id) as client:
        writer.api().send(chat_id)
        read_until(client, "one")
        frame = json.loads(read_until(client, '"text":"')[-1])
        assert set(frame["text"].split()) == {"two"}
        assert reader.signed_in().post(f"/chats/{chat_id}/stop").status_code == 303
        assert "Stopped." in read_until(client, '"state":"idle"')[-1]
    assert reply.disconnected.wait(30)


def test_tokens_are_rendered_once_for_all_and_cost_no_query(site, watch, provider, monkeypatch):
    reply = Reply(["Begun", " never"], pause_after=1)
    provider.script(reply)
    chat_id = site.api().new_chat()
    monkeypatch.setattr(site.rt.hub, "_poll", lambda: None)
    with watch(site, chat_id) as first, watch(site, chat_id) as second:
        for client in (first, second):
            client.recv(timeout=30)
        until(lambda: chat_id in site.rt.hub.chat_ids())
        site.api().send(chat_id)
        for client in (first, second):
            read_until(client, "Begun")
        until(lambda: not site.rt.hub._stale)

        feeds, queriers, feed = [], [], MarkdownStream.feed
        monkeypatch.setattr(MarkdownStream, "feed", lambda s, t: feeds.append(t) or feed(s, t))
        note = lambda *_: queriers.append(threading.current_thread().name)  # noqa: E731
        event.listen(site.rt.store.engine, "before_cursor_execute", note)
        site.rt.drafts[chat_id].text.append(" and more")
        assert read_until(first, "and more")[-1] == read_until(second, "and more")[-1]
        assert feeds == [" and more"]
        assert "envoy-broadcaster" not in queriers


@pytest.mark.parametrize("cause", ["deleted", "drained"])
def test_socket_closes_when_its_chat_or_process_ends(site, watch, cause):
    chat_id = site.api().new_chat()
    with watch(site, chat_id) as client:
        until(lambda: chat_id in site.rt.hub.chat_ids())
        if cause == "deleted":
            commands.delete(site.rt.chats, site.person("agent"), chat_id)
        else:
            site.rt.drain()
        with pytest.raises(ConnectionClosed):
            read_until(client, "never sent")


def test_a_client_that_stops_reading_is_dropped_without_being_waited_for():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        server = NonBlockingSocket(ours)
        server.sendall(packet("x" * 8 * MAX_BACKLOG_BYTES))
        server.sendall(packet("One large frame is not held against it"))
        assert server.is_behind
        for _ in range(12):
            server.sendall(packet("x" * (MAX_BACKLOG_BYTES // 10)))
        assert server.closed
        assert not server.is_behind


def test_a_stalled_client_holds_up_no_other_and_catches_up_later(site, watch, provider):
    reply = Reply(["Begun ", "never"], pause_after=1)
    provider.script(reply)
    chat_id = site.api().new_chat()
    ours, theirs = socket.socketpair()
    stalled = NonBlockingSocket(ours)
    feeding = site.rt.hub.watch(stalled, chat_id, "", 0, site.rt.people.of("north")[0])
    with ours, theirs, feeding, watch(site, chat_id) as reading:
        site.api().send(chat_id)
        read_until(reading, "Begun")
        for batch in range(100):
            site.rt.drafts[chat_id].text.append("word " * 20_000 + f"batch{batch} ")
            read_until(reading, f"batch{batch}")
            if stalled.closed:
                break
        assert stalled.closed
        with watch(site, chat_id) as returning:
            read_until(returning, f"batch{batch}")


def test_an_idle_socket_gets_a_heartbeat(site, watch, monkeypatch):
    monkeypatch.setattr("envoy_flask.live.hub.HEARTBEAT_SECONDS", 0)
    with watch(site, site.api().new_chat()) as client:
        client.recv(timeout=30)
        assert client.recv(timeout=30) == "{}"
