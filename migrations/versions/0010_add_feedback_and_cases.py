"""Add feedback on replies, cases, and their replays."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    _add_cases()
    _add_feedback()
    _add_replays()


def _add_feedback() -> None:
    required = ("id", "owner", "chat_id", "user_name", "rating", "note", "model")
    as_json = ("prompt_version_ids", "rated", "earlier")
    op.create_table(
        "envoy_feedback",
        *(sa.Column(name, sa.Text, nullable=False) for name in (*required, *as_json)),
        *(sa.Column(name, sa.Text) for name in ("user_id", "assistant", "toolset")),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("reply_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_feedback"),
        sa.UniqueConstraint("chat_id", "reply_id", name="uq_envoy_feedback_chat_id_reply_id"),
        sa.ForeignKeyConstraint(["chat_id"], ["envoy_chat.id"], name="fk_envoy_feedback_chat_id"),
    )
    op.create_index("ix_envoy_feedback_owner_at_id", "envoy_feedback", ["owner", "at", "id"])
    op.add_column("envoy_message", sa.Column("rating", sa.Text))
    for name in ("assistant", "prompt_version_ids"):
        op.add_column("envoy_ledger", sa.Column(name, sa.Text))
    corrected = sa.text(
        "event = 'edited' OR (event = 'settled' AND status = 'declined' "
        "AND actor_name IS NOT NULL AND rule IS NULL)"
    )
    op.create_index(
        "ix_envoy_ledger_corrections",
        "envoy_ledger",
        ["owner", "at", "id"],
        sqlite_where=corrected,
        postgresql_where=corrected,
    )


def _add_cases() -> None:
    columns = ("owner", "key", "assistant", "messages", "results", "expect")
    op.create_table(
        "envoy_case",
        *(sa.Column(name, sa.Text, nullable=False) for name in columns),
        sa.PrimaryKeyConstraint("owner", "key", name="pk_envoy_case"),
    )


def _add_replays() -> None:
    whole = ("id", "owner", "user_id", "user_name", "plan")
    op.create_table(
        "envoy_replay",
        *(sa.Column(name, sa.Text, nullable=False) for name in whole),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_replay"),
    )
    texts = ("id", "replay_id", "case_key", "side", "model", "status")
    numbers = ("position", "input_estimate", "tokens", "deaths")
    op.create_table(
        "envoy_replay_attempt",
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        *(sa.Column(name, sa.Integer, nullable=False) for name in numbers),
        *(sa.Column(name, sa.Text) for name in ("result", "lease_token")),
        sa.Column("cost", sa.Double),
        sa.Column("lease_until", sa.DateTime),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_replay_attempt"),
        sa.ForeignKeyConstraint(
            ["replay_id"], ["envoy_replay.id"], name="fk_envoy_replay_attempt_replay_id"
        ),
    )
    for name in ("replay_id", "status"):
        op.create_index(f"ix_envoy_replay_attempt_{name}", "envoy_replay_attempt", [name])
