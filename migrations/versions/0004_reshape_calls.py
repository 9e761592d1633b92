"""Give each call one state, and fold its other details into a few typed values."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_BATCH = 200
_VALUES = ("origin", "trust", "consent", "dialogue", "output", "followup")
_JSON = (
    *("sources", "preview", "stale_preview", "demands", "grant_terms", "needs", "answers"),
    *("unstaffed", "result", "shown", "late", "resolution", "verification"),
)
_REPLACED = (
    *_JSON,
    *("status", "held", "serial", "on_client", "provider_id", "via", "edited", "mark", "returns"),
    *("preview_digest", "needs_role", "two_people", "progress", "warning"),
    *("notify_at", "verify_at", "asked_at"),
)


def upgrade() -> None:
    op.add_column("envoy_ledger", sa.Column("request", sa.Text))
    for name in _VALUES:
        op.add_column("envoy_call", sa.Column(name, sa.Text, server_default="{}", nullable=False))
    op.add_column("envoy_call", sa.Column("state", sa.Text))
    op.add_column("envoy_call", sa.Column("since", sa.DateTime))
    op.add_column("envoy_call", sa.Column("due_at", sa.DateTime))
    _fill_in()
    for index in ("status_owner", "serial_key_status", "verify_at"):
        op.drop_index(f"ix_envoy_call_{index}", "envoy_call")
    with op.batch_alter_table("envoy_call") as batch:
        for name in _REPLACED:
            batch.drop_column(name)
        batch.alter_column("state", nullable=False)
        batch.alter_column("since", nullable=False)
    op.create_index("ix_envoy_call_state_owner", "envoy_call", ["state", "owner"])
    has_key = sa.text("serial_key IS NOT NULL")
    op.create_index(
        "ix_envoy_call_serial_key_state",
        "envoy_call",
        ["serial_key", "state"],
        sqlite_where=has_key,
        postgresql_where=has_key,
    )


def _fill_in() -> None:
    connection = op.get_bind()
    calls = sa.Table("envoy_call", sa.MetaData(), autoload_with=connection, resolve_fks=False)
    decisions = sa.table(
        "envoy_decision", *map(sa.column, ("call_id", "user_id", "arguments_revision"))
    )
    ledger = sa.table("envoy_ledger", sa.column("call_id"), sa.column("at", sa.DateTime))
    has_agreed = sa.exists().where(
        decisions.c.call_id == calls.c.id,
        decisions.c.user_id == calls.c.user_id,
        decisions.c.arguments_revision == calls.c.arguments_revision,
    )
    moved_at = sa.select(sa.func.max(ledger.c.at)).where(ledger.c.call_id == calls.c.id)
    query = sa.select(
        calls, has_agreed.label("has_agreed"), moved_at.scalar_subquery().label("moved_at")
    )
    query, last = query.order_by(calls.c.id).limit(_BATCH), ""
    while rows := connection.execute(query.where(calls.c.id > last)).mappings().all():
        last = rows[-1]["id"]
        named = calls.update().where(calls.c.id == sa.bindparam("call"))
        connection.execute(named, [_reshaped(dict(row)) for row in rows])


def _reshaped(old: dict[str, Any]) -> dict[str, Any]:
    old |= {name: json.loads(old[name] or "null") for name in _JSON}
    verification, terms = old["verification"], old["grant_terms"]
    values = {
        "origin": {
            "provider_id": old["provider_id"],
            "via": old["via"],
            "is_edited": old["edited"],
        },
        "trust": {
            "mark": old["mark"],
            "sources": old["sources"] or {},
            # Nothing says who steered a marked chat's earlier calls, so assume that outsiders did.
            "is_steered": old["mark"] is not None,
            "returns": old["returns"],
        },
        "consent": {
            "demands": old["demands"],
            "preview": _preview(old["preview"], old["preview_digest"]),
            "stale_preview": _preview(old["stale_preview"], None),
            "two_people": old["two_people"],
            "grantable": bool(terms) and (terms["argument"] or True),
            "unstaffed": old["unstaffed"],
        },
        "dialogue": {"needs": old["needs"], "answers": old["answers"] or []},
        "output": {
            "progress": old["progress"],
            "result": old["result"],
            "blocks": old["shown"],
            "warning": old["warning"],
        },
        "followup": {
            "is_on_client": old["on_client"],
            "late_result": old["late"],
            "can_verify": verification is not None,
            "has_answer": "answer" in (verification or {}),
            "resolution": old["resolution"],
            **(verification or {}),
        },
    }
    is_open = old["status"] in ("pending", "queued", "running")
    asked_at = old["asked_at"] if old["status"] == "pending" else None
    return {
        "call": old["id"],
        "state": _state(old),
        "since": asked_at or old["moved_at"] or old["created_at"],
        "due_at": old["verify_at"] or old["notify_at"],
        # The first release ordered serial calls by their tool. The claim asks for the real key.
        "serial_key": old["serial_key"] or (old["tool"] if old["serial"] and is_open else None),
        **{name: json.dumps(value, separators=(",", ":")) for name, value in values.items()},
    }


def _preview(blocks: list[Any] | None, digest: str | None) -> dict[str, Any] | None:
    return None if blocks is None else {"blocks": blocks, "digest": digest or ""}


def _state(old: dict[str, Any]) -> str:
    status: str = old["status"]
    if status == "pending" and old["needs"]:
        return str(old["needs"]["kind"])
    if status == "pending":
        asks_requester = any(
            not each["approver"] and each["rule"] in ("consent", "admin_rule")
            for each in old["demands"]
        )
        is_for_roles = old["needs_role"] and (old["has_agreed"] or not asks_requester)
        return "approval" if is_for_roles else "confirmation"
    if status == "queued" and old["held"]:
        return "held"
    if status == "running" and old["on_client"]:
        return "on_client"
    return "resolved" if status == "unknown" and old["resolution"] else status
