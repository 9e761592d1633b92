"""Give rules names and conditions, and keep their matches and totals. Add the pause."""

import hashlib
import json
from datetime import timedelta

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _widen_rules()
    op.add_column("envoy_call", sa.Column("grounds", sa.Text, server_default="{}", nullable=False))
    op.add_column("envoy_ledger", sa.Column("grounds", sa.Text))
    zone = sa.Column("timezone", sa.Text, server_default="UTC", nullable=False)
    op.add_column("envoy_preferences", zone)
    op.create_table(
        "envoy_rule_match",
        sa.Column("call_id", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("effect", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("call_id", "key", name="pk_envoy_rule_match"),
    )
    op.create_index("ix_envoy_rule_match_owner_key_at", "envoy_rule_match", ["owner", "key", "at"])
    _turn_uses_into_shares(*_create_totals())
    op.create_table(
        "envoy_pause",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor_id", sa.Text),
        sa.Column("actor_name", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_pause"),
    )


def _widen_rules() -> None:
    for name, default in (("tools", "[]"), ("conditions", "[]"), ("message", "")):
        column = sa.Column(name, sa.Text, server_default=default, nullable=False)
        op.add_column("envoy_tool_rule", column)
    for name in ("deny", "watch"):
        flag = sa.Column(name, sa.Boolean, server_default=sa.false(), nullable=False)
        op.add_column("envoy_tool_rule", flag)
    with op.batch_alter_table("envoy_tool_rule") as batch:
        batch.alter_column("tool", new_column_name="key")
        batch.alter_column("message", server_default=None)
    rules = sa.table("envoy_tool_rule", *map(sa.column, ("owner", "key", "approver")))
    asking = sa.select(rules).where(rules.c.approver.is_not(None))
    for owner, key, role in op.get_bind().execute(asking).all():
        op.execute(rules.update().filter_by(owner=owner, key=key).values(approver=json.dumps(role)))


def _create_totals() -> tuple[sa.Table, sa.Table]:
    totals = op.create_table(
        "envoy_total",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("amount", sa.Text, nullable=False),
        sa.Column("ends_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_total"),
    )
    op.create_index("ix_envoy_total_ends_at", "envoy_total", ["ends_at"])
    shares = op.create_table(
        "envoy_total_share",
        sa.Column("call_id", sa.Text, nullable=False),
        sa.Column("total_id", sa.Text, nullable=False),
        sa.Column("amount", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("outlasts_failure", sa.Boolean, server_default=sa.false(), nullable=False),
        sa.PrimaryKeyConstraint("call_id", "total_id", name="pk_envoy_total_share"),
    )
    op.create_index("ix_envoy_total_share_total_id_at", "envoy_total_share", ["total_id", "at"])
    return totals, shares


def _turn_uses_into_shares(totals: sa.Table, shares: sa.Table) -> None:
    """So that upgrading resets no hourly limit."""
    names = ("id", "owner", "tool", "spender")
    uses = sa.table("envoy_tool_use", *map(sa.column, names), sa.column("at", sa.DateTime))
    rows, counts, ends = [], dict[str, int](), {}
    for number, owner, tool, spender, at in op.get_bind().execute(uses.select().order_by("at")):
        name = "\n".join([owner, f"hourly-limit:{tool}", spender, ""])
        key = hashlib.sha256(name.encode()).hexdigest()[:32]
        counts[key], ends[key] = counts.get(key, 0) + 1, at + timedelta(hours=2)
        rows.append({"call_id": f"use-{number}", "total_id": key, "amount": "1", "at": at})
    op.bulk_insert(shares, rows)
    op.bulk_insert(totals, [{"id": k, "amount": str(counts[k]), "ends_at": ends[k]} for k in ends])
    op.drop_table("envoy_tool_use")
