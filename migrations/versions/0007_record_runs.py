"""Give each run of an automation a record with its outcome, and name who wrote instructions."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_UNKNOWN = dict.fromkeys(("unknown", "resolved"), "has an unknown outcome")
_FAILURES = {"failed": "failed", "denied": "was denied"} | _UNKNOWN
# Chats from before an automation was last deleted belong to an earlier one with its key.
_CHATS = """
SELECT c.id, c.owner, c.automation, c."trigger", c.created_at, c.state FROM envoy_chat c
JOIN envoy_automation a ON a.owner = c.owner AND a.key = c.automation
WHERE NOT EXISTS (
    SELECT 1 FROM envoy_change h WHERE h.owner = c.owner AND h.kind = 'automation'
    AND h.name = c.automation AND h.action = 'deleted' AND h.at > c.created_at
) ORDER BY c.created_at
"""
_STEPS = "SELECT id, turn, status, error FROM envoy_message WHERE chat_id = :id ORDER BY id"
_CALLS = """
SELECT c.message_id, c.tool, c.access, c.state FROM envoy_call c
JOIN envoy_message m ON m.id = c.message_id
WHERE m.chat_id = :id AND m.turn = 1 ORDER BY c.message_id, c.position
"""


def upgrade() -> None:
    op.add_column("envoy_chat", sa.Column("instructed_by", sa.Text))
    _record_runs()


def _record_runs() -> None:
    untold = sa.Column("is_pause_untold", sa.Boolean, server_default=sa.false(), nullable=False)
    op.add_column("envoy_automation", untold)
    runs = op.create_table(
        "envoy_run",
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("automation", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("chat_id", sa.Text),
        sa.Column("trigger", sa.Text, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("owner", "automation", "number", name="pk_envoy_run"),
    )
    op.create_index("ix_envoy_run_chat_id", "envoy_run", ["chat_id"])
    db = op.get_bind()
    numbers: Counter[tuple[str, str]] = Counter()
    for chat in db.execute(sa.text(_CHATS).columns(created_at=sa.DateTime)).all():
        numbers[chat.owner, chat.automation] += 1
        outcome, error = _ending(db, chat.id, chat.state)
        db.execute(
            runs.insert().values(
                owner=chat.owner,
                automation=chat.automation,
                number=numbers[chat.owner, chat.automation],
                chat_id=chat.id,
                trigger=chat.trigger or "api",
                started_at=chat.created_at,
                outcome=outcome,
                error=error,
            )
        )


def _ending(db: sa.Connection, chat_id: str, state: str) -> tuple[str | None, str | None]:
    steps = db.execute(sa.text(_STEPS), {"id": chat_id}).all()
    first_turn = [step for step in steps if step.turn == 1]
    if not first_turn:
        return "finished", None
    last = first_turn[-1]
    if state != "idle" and last is steps[-1]:
        return None, None
    if last.error:
        return "failed", last.error
    calls = db.execute(sa.text(_CALLS), {"id": chat_id}).all()
    if last.status == "stopped" or any(call.message_id == last.id for call in calls):
        return "stopped", None
    if worked := {call.tool: call.message_id for call in calls if call.state == "ok"}:
        calls = [
            c
            for c in calls
            if c.access != "read" and (c.state in _UNKNOWN or c.message_id >= worked.get(c.tool, 0))
        ]
    for call in calls:
        if call.state in _FAILURES:
            return "failed", f"Its call of {call.tool[:100]} {_FAILURES[call.state]}."
    return "declined" if any(call.state == "declined" for call in calls) else "finished", None
