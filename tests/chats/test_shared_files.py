"""Copies of a chat share its files' bytes, which go with their last holder."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select, text, update

from envoy_flask import File, Result, tool
from envoy_flask.audit import retention
from envoy_flask.audit.forgetting import forget
from envoy_flask.chats import commands, sharing
from envoy_flask.db.tables.attachment import Attachment, FileContent
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from tests.support.accounting import rows_of
from tests.support.desk import asks_for
from tests.support.shop import outcome
from tests.support.waiting import until

pytestmark = pytest.mark.both_databases
BOTH = [b"Of a message", b"Of a result"]


@pytest.fixture
def site(make_site):
    @tool(access="read")
    def report() -> Result[str]:
        """Make a report."""
        return Result("Made.", files=[File(BOTH[1], "text/plain", "report.txt")])

    return make_site(report)


@pytest.fixture
def original(site, provider):
    provider.script(asks_for(("report", {})))
    chat_id = (api := site.api()).new_chat()
    note = {"name": "note.txt", "data": base64.b64encode(BOTH[0]).decode()}
    api.post(f"/api/chats/{chat_id}/messages", json={"text": "Read it.", "files": [note]})
    api.wait(chat_id, "idle")
    api.put(f"/api/chats/{chat_id}/readers/role:finance")
    return chat_id


def copy(site, chat_id):
    return site.api("treasurer").post(f"/api/shared/{chat_id}/copy").json["id"]


def stored(site):
    return sorted(content.data for content in rows_of(site.rt.store, FileContent))


def downloads(site, chat_id, user="treasurer"):
    with site.rt.store.read() as session:
        ids = session.scalars(select(Attachment.id).filter_by(chat_id=chat_id)).all()
    answers = [site.signed_in(user).get(f"/chats/{chat_id}/files/{each}") for each in ids]
    return sorted(answer.data for answer in answers if answer.status_code == 200)


def test_copy_outlives_the_original_and_the_bytes_go_with_the_last(site, original, provider):
    first, reader = copy(site, original), site.api("treasurer")
    reader.put(f"/api/chats/{first}/readers/role:finance")
    second = copy(site, first)
    assert stored(site) == BOTH
    assert downloads(site, second, "agent") == downloads(site, original) == []

    site.api().delete(f"/api/chats/{original}")
    reader.delete(f"/api/chats/{first}/turns/1")
    assert downloads(site, second) == BOTH
    reader.send(second)
    reader.wait(second, "idle")
    assert all(each.decode() in str(provider.requests[-1].body) for each in BOTH)
    reader.delete(f"/api/chats/{second}")
    assert stored(site) == []


def test_forgetting_takes_the_bytes_only_of_their_author(site, original):
    copy(site, original)
    forget(site.rt.chats, "treasurer")
    assert downloads(site, original, "agent") == BOTH
    copy(site, original)
    forget(site.rt.chats, "agent")
    assert stored(site) == []


def test_retention_leaves_the_bytes_to_a_copy_that_is_in_use(site, original):
    kept, long_ago = copy(site, original), utc_now() - timedelta(days=9)
    direct = outcome(site.api(), ("report", {}))
    site.api("admin").put("/api/settings", json={"chat_retention_days": 7})
    assert len(stored(site)) == 3
    with site.rt.store.write() as session:
        session.execute(update(Chat).filter_by(id=original).values(active_at=long_ago))
        session.execute(update(Call).filter_by(id=direct["id"]).values(finished_at=long_ago))
    until(lambda: not retention.apply(site.rt.chats))
    assert site.api().get(f"/api/chats/{original}").status_code == 404
    assert stored(site) == downloads(site, kept) == BOTH


def race(site, monkeypatch, held_after, first, second):
    """`second` runs as far as it can while the transaction of `first` is open."""
    (module, name), is_open = held_after, threading.Event()
    real = getattr(module, name)

    def is_second_waiting():
        if site.rt.store.is_sqlite:
            return True
        with site.rt.store.peek() as session:
            here = "datname = current_database() AND wait_event_type = 'Lock'"
            return session.scalar(text(f"SELECT count(*) FROM pg_stat_activity WHERE {here}"))

    def held(*arguments):
        real(*arguments)
        if not is_open.is_set():
            is_open.set()
            until(lambda: later.done() or is_second_waiting())

    def follow():
        until(is_open.is_set)
        return second()

    monkeypatch.setattr(module, name, held)
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(follow)
        return first(), later.result()


def test_copy_that_races_a_deletion_keeps_its_files(site, original, monkeypatch):
    author, reader = site.api(), site.api("treasurer")
    copied, deleted = race(
        site,
        monkeypatch,
        (sharing, "_copy_call"),
        lambda: reader.post(f"/api/shared/{original}/copy"),
        lambda: author.delete(f"/api/chats/{original}"),
    )
    assert deleted.status_code == 200
    assert downloads(site, copied.json["id"]) == BOTH


@pytest.mark.parametrize("other", ["copy", "deletion"])
def test_deletion_that_is_raced_leaves_no_bytes(site, original, monkeypatch, other):
    author, reader = site.api(), site.api("treasurer")
    last = copy(site, original) if other == "deletion" else None
    _, answer = race(
        site,
        monkeypatch,
        (commands, "erase_chat"),
        lambda: author.delete(f"/api/chats/{original}"),
        lambda: (
            reader.delete(f"/api/chats/{last}")
            if last
            else reader.post(f"/api/shared/{original}/copy")
        ),
    )
    assert answer.status_code == (200 if last else 404)
    assert stored(site) == []
