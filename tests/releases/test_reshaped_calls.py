"""The upgrade carries over calls in the states that the recorded databases do not hold."""

import json
from datetime import UTC, datetime

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, Table, create_engine, select

from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Answer, Dialogue, Followup, LateResult, Resolution
from envoy_flask.tools.gate_values import REQUESTER, Consent, Demand, Preview

MADE, ASKED, DUE = (datetime(2026, 5, 1, hour, tzinfo=UTC) for hour in (9, 10, 11))
QUESTION = {"kind": "question", "message": "Why?", "state": [1], "number": 1}
ANSWER = {"message": "Which?", "state": None, "values": {"order": 7}, "typed": ["order"]}
CREDENTIAL = {"kind": "credential", "key": "crm", "label": "CRM"}
RESOLUTION = {"happened": True, "note": "Paid.", "user_name": "Ann", "user_id": "ann"}
OWN = {"reason": "It asks.", "approver": None, "rule": "consent"}
FINANCE = {"reason": "It is large.", "approver": "finance", "rule": "admin_rule"}
BEFORE, AFTER = [{"kind": "text", "text": "40"}], [{"kind": "text", "text": "90"}]

COMMON = {
    **dict.fromkeys(("position", "revision", "deaths"), 0),
    **dict.fromkeys(("on_client", "serial", "held", "edited", "needs_role"), False),
    **dict.fromkeys(("user_id", "user_name"), "ann"),
    **dict.fromkeys(("provider_id", "model_text"), ""),
    **dict.fromkeys(("asked_arguments", "arguments", "shown_arguments"), "{}"),
    **dict.fromkeys(("demands", "unstaffed"), "[]"),
    "direct_id": "direct-1",
    "owner": "north",
    "tool": "refund",
    "access": "write",
    "arguments_revision": 1,
    "created_at": MADE,
}
OLD_CALLS = {
    "held": {"status": "queued", "held": True, "serial": True, "serial_key": "key"},
    "held_by_tool": {"status": "queued", "held": True, "serial": True},
    "question": {"status": "pending", "needs": QUESTION, "answers": [ANSWER], "deadline": DUE},
    "credential": {"status": "pending", "needs": CREDENTIAL},
    "on_client": {"status": "running", "on_client": True, "deadline": DUE},
    "unverified": {"status": "unknown", "verification": {"tries": 0}, "verify_at": DUE},
    "verified": {"status": "unknown", "verification": {"tries": 5, "answer": False}},
    "resolved": {"status": "unknown", "resolution": RESOLUTION},
    "late": {"status": "unknown", "late": {"status": "ok", "result": [7]}, "lease_token": "mine"},
    "for_both": {"status": "pending", "demands": [OWN, FINANCE], "needs_role": True},
    "stale": {
        "status": "pending",
        "demands": [FINANCE],
        "needs_role": True,
        "preview": AFTER,
        "preview_digest": "digest",
        "stale_preview": BEFORE,
        "asked_at": ASKED,
        "notify_at": DUE,
    },
}


def stored(value):
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)
    return json.dumps(value) if isinstance(value, dict | list) else value


@pytest.fixture
def calls(database, request, tmp_path):
    """`OLD_CALLS`, written in the tables of 0.2.0 and read after the upgrade."""
    url = f"sqlite:///{tmp_path / 'envoy.db'}"
    if database == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
    engine = create_engine(url)
    with engine.begin() as connection:
        config = Config()
        config.set_main_option("script_location", str(schema.MIGRATIONS))
        config.attributes["connection"] = connection
        command.upgrade(config, "0002")
        table = Table("envoy_call", MetaData(), autoload_with=connection)
        for name, columns in OLD_CALLS.items():
            row = {key: stored(value) for key, value in (COMMON | columns).items()}
            connection.execute(table.insert().values(id=name, **row))
    store = Store(engine)
    schema.upgrade(store)
    with store.read() as session:
        found = {call.id: call for call in session.scalars(select(Call))}
    store.engine.dispose()
    engine.dispose()
    return found


@pytest.mark.both_databases
def test_calls_keep_their_badge_and_what_they_wait_for(calls):
    assert {name: call.status for name, call in calls.items()} == {
        name: columns["status"] for name, columns in OLD_CALLS.items()
    }
    for name in ("held", "question", "credential", "on_client", "resolved"):
        assert calls[name].state == name
    assert (calls["held"].serial_key, calls["held"].since) == ("key", MADE)
    assert (calls["held_by_tool"].state, calls["held_by_tool"].serial_key) == ("held", "refund")

    answer = Answer("Which?", None, {"order": 7}, ("order",))
    assert calls["question"].dialogue == Dialogue(QUESTION, (answer,))
    assert calls["credential"].dialogue == Dialogue(CREDENTIAL)
    assert calls["on_client"].followup == Followup(is_on_client=True)
    assert calls["question"].deadline == calls["on_client"].deadline == DUE

    assert calls["unverified"].followup == Followup(can_verify=True)
    assert (calls["unverified"].state, calls["unverified"].due_at) == ("unknown", DUE)
    answered_no = Followup(can_verify=True, tries=5, has_answer=True, answer=False)
    assert (calls["verified"].followup, calls["verified"].due_at) == (answered_no, None)
    assert calls["resolved"].followup == Followup(resolution=Resolution(**RESOLUTION))
    assert calls["late"].followup == Followup(late_result=LateResult("ok", [7]))
    assert calls["late"].lease_token == "mine"

    assert (calls["for_both"].state, calls["for_both"].awaited) == ("confirmation", [REQUESTER])
    stale = calls["stale"]
    assert stale.consent == Consent((Demand(**FINANCE),), Preview(AFTER, "digest"), Preview(BEFORE))
    assert (stale.state, stale.awaited) == ("approval", ["finance"])
    assert (stale.since, stale.due_at) == (ASKED, DUE)
