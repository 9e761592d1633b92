"""Add approvals and callers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "envoy_automation",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("assistant", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("schedule", sa.Text(), nullable=True),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("share", sa.Text(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("user_name", sa.Text(), nullable=True),
        sa.Column("next_at", sa.DateTime(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("paused_reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("owner", "key", name=op.f("pk_envoy_automation")),
    )
    with op.batch_alter_table("envoy_automation", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_automation_next_at"), ["next_at"], unique=False)

    op.create_table(
        "envoy_credential",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("sealed_tokens", sa.Text(), nullable=True),
        sa.Column("sealed_sign_in", sa.Text(), nullable=True),
        sa.Column("connected_at", sa.DateTime(), nullable=True),
        sa.Column("refreshing_until", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("user_id", "owner", "key", name=op.f("pk_envoy_credential")),
    )
    op.create_table(
        "envoy_direct_caller",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("toolset", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Text(), nullable=True),
        sa.Column("via", sa.Text(), nullable=True),
        sa.Column("mark", sa.Text(), nullable=True),
        sa.Column("plugin_state", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("changed_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_direct_caller")),
    )
    with op.batch_alter_table("envoy_direct_caller", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_direct_caller_token_id"), ["token_id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_direct_caller_user_id"), ["user_id"], unique=False
        )

    op.create_table(
        "envoy_grant",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("plugin", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("caller_id", sa.Text(), nullable=True),
        sa.Column("giver_id", sa.Text(), nullable=False),
        sa.Column("giver_name", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("argument", sa.Text(), nullable=True),
        sa.Column("calls", sa.Integer(), nullable=True),
        sa.Column("each", sa.Text(), nullable=True),
        sa.Column("total", sa.Text(), nullable=True),
        sa.Column("calls_used", sa.Integer(), nullable=False),
        sa.Column("total_used", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.Column("ended", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_grant")),
    )
    with op.batch_alter_table("envoy_grant", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_grant_owner_user_id_tool_ends_at"),
            ["owner", "user_id", "tool", "ends_at"],
            unique=False,
        )

    op.create_table(
        "envoy_known_tool",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_envoy_known_tool")),
    )
    op.create_table(
        "envoy_muted",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_envoy_muted")),
    )
    op.create_table(
        "envoy_provider_tally",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Integer(), nullable=False),
        sa.Column("requests", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("first_event_seconds", sa.Double(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("model", "outcome", "bucket", name=op.f("pk_envoy_provider_tally")),
    )
    op.create_table(
        "envoy_receipt",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("made", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_envoy_receipt")),
    )
    with op.batch_alter_table("envoy_receipt", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_receipt_created_at"), ["created_at"], unique=False
        )

    op.create_table(
        "envoy_serial_key",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("lease_token", sa.Text(), nullable=False),
        sa.Column("lease_until", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_envoy_serial_key")),
    )
    op.create_table(
        "envoy_share",
        sa.Column("chat_id", sa.Text(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chat_id"], ["envoy_chat.id"], name=op.f("fk_envoy_share_chat_id")
        ),
        sa.PrimaryKeyConstraint("chat_id", "reader", name=op.f("pk_envoy_share")),
    )
    with op.batch_alter_table("envoy_share", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_share_reader"), ["reader"], unique=False)

    with op.batch_alter_table("envoy_account", schema=None) as batch_op:
        batch_op.add_column(sa.Column("email", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_assistant", schema=None) as batch_op:
        batch_op.add_column(sa.Column("max_steps", sa.Integer(), nullable=True))
        batch_op.add_column(sa.Column("temperature", sa.Double(), nullable=True))
        batch_op.add_column(sa.Column("reasoning_effort", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("tool_choice", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_attachment", schema=None) as batch_op:
        batch_op.add_column(sa.Column("text", sa.LargeBinary(), nullable=True))
        batch_op.alter_column("chat_id", existing_type=sa.TEXT(), nullable=True)

    with op.batch_alter_table("envoy_call", schema=None) as batch_op:
        batch_op.add_column(sa.Column("direct_id", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("copy_of", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("via", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("serial_key", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("mark", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("sources", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("returns", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("preview", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("preview_digest", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("stale_preview", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("two_people", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(sa.Column("grant_terms", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("needs", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("answers", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("notify_at", sa.DateTime(), nullable=True))
        batch_op.add_column(
            sa.Column("notices", sa.Integer(), server_default=sa.text("0"), nullable=False)
        )
        batch_op.add_column(sa.Column("shown", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("verification", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("verify_at", sa.DateTime(), nullable=True))
        batch_op.alter_column("chat_id", existing_type=sa.TEXT(), nullable=True)
        batch_op.alter_column("message_id", existing_type=sa.INTEGER(), nullable=True)
        batch_op.create_index(
            batch_op.f("ix_envoy_call_direct_id_created_at"),
            ["direct_id", "created_at"],
            unique=False,
            sqlite_where=sa.text("direct_id IS NOT NULL"),
            postgresql_where=sa.text("direct_id IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_call_serial_key_status"),
            ["serial_key", "status"],
            unique=False,
            sqlite_where=sa.text("serial_key IS NOT NULL"),
            postgresql_where=sa.text("serial_key IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_call_verify_at"),
            ["verify_at"],
            unique=False,
            sqlite_where=sa.text("verify_at IS NOT NULL"),
            postgresql_where=sa.text("verify_at IS NOT NULL"),
        )

    with op.batch_alter_table("envoy_chat", schema=None) as batch_op:
        batch_op.add_column(sa.Column("automation", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("trigger", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("mark", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("learnt", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column(
                "last_deleted_turn", sa.Integer(), server_default=sa.text("0"), nullable=False
            )
        )
        batch_op.add_column(sa.Column("trace", sa.Text(), nullable=True))
        batch_op.create_index(
            batch_op.f("ix_envoy_chat_owner_automation_created_at"),
            ["owner", "automation", "created_at"],
            unique=False,
            sqlite_where=sa.text("automation IS NOT NULL"),
            postgresql_where=sa.text("automation IS NOT NULL"),
        )

    with op.batch_alter_table("envoy_decision", schema=None) as batch_op:
        batch_op.add_column(sa.Column("shown", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("grant_id", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_delivery", schema=None) as batch_op:
        batch_op.add_column(sa.Column("recipient", sa.Text(), nullable=True))
        batch_op.alter_column("webhook_id", existing_type=sa.TEXT(), nullable=True)
        batch_op.create_index(
            batch_op.f("ix_envoy_delivery_due_at"),
            ["due_at"],
            unique=False,
            sqlite_where=sa.text("due_at IS NOT NULL"),
            postgresql_where=sa.text("due_at IS NOT NULL"),
        )

    with op.batch_alter_table("envoy_ledger", schema=None) as batch_op:
        batch_op.add_column(sa.Column("preview", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("grant_id", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("voids", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(sa.Column("mark", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("sources", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("via", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_member", schema=None) as batch_op:
        batch_op.add_column(sa.Column("roles", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_message", schema=None) as batch_op:
        batch_op.add_column(sa.Column("lane", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("context_kind", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("done_before", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("is_copy", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(sa.Column("vouched_links", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("sources", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_preferences", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("two_people", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(
            sa.Column(
                "untrusted_attachments", sa.Boolean(), server_default=sa.false(), nullable=False
            )
        )
        batch_op.add_column(
            sa.Column(
                "untrusted_web_search", sa.Boolean(), server_default=sa.false(), nullable=False
            )
        )

    with op.batch_alter_table("envoy_process", schema=None) as batch_op:
        batch_op.add_column(sa.Column("troubles", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_token", schema=None) as batch_op:
        batch_op.add_column(sa.Column("expires_at", sa.DateTime(), nullable=True))
        batch_op.add_column(sa.Column("owner", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("toolsets", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("trusted", sa.Boolean(), server_default=sa.false(), nullable=False)
        )

    with op.batch_alter_table("envoy_tool_rule", schema=None) as batch_op:
        batch_op.add_column(
            sa.Column("untrusted", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(
            sa.Column("sends", sa.Boolean(), server_default=sa.false(), nullable=False)
        )

    with op.batch_alter_table("envoy_webhook", schema=None) as batch_op:
        batch_op.add_column(sa.Column("role", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("is_gone", sa.Boolean(), server_default=sa.false(), nullable=False)
        )


def downgrade() -> None:
    with op.batch_alter_table("envoy_webhook", schema=None) as batch_op:
        batch_op.drop_column("is_gone")
        batch_op.drop_column("role")

    with op.batch_alter_table("envoy_tool_rule", schema=None) as batch_op:
        batch_op.drop_column("sends")
        batch_op.drop_column("untrusted")

    with op.batch_alter_table("envoy_token", schema=None) as batch_op:
        batch_op.drop_column("trusted")
        batch_op.drop_column("toolsets")
        batch_op.drop_column("owner")
        batch_op.drop_column("expires_at")

    with op.batch_alter_table("envoy_process", schema=None) as batch_op:
        batch_op.drop_column("troubles")

    with op.batch_alter_table("envoy_preferences", schema=None) as batch_op:
        batch_op.drop_column("untrusted_web_search")
        batch_op.drop_column("untrusted_attachments")
        batch_op.drop_column("two_people")

    with op.batch_alter_table("envoy_message", schema=None) as batch_op:
        batch_op.drop_column("sources")
        batch_op.drop_column("vouched_links")
        batch_op.drop_column("is_copy")
        batch_op.drop_column("done_before")
        batch_op.drop_column("context_kind")
        batch_op.drop_column("lane")

    with op.batch_alter_table("envoy_member", schema=None) as batch_op:
        batch_op.drop_column("roles")

    with op.batch_alter_table("envoy_ledger", schema=None) as batch_op:
        batch_op.drop_column("via")
        batch_op.drop_column("sources")
        batch_op.drop_column("mark")
        batch_op.drop_column("voids")
        batch_op.drop_column("grant_id")
        batch_op.drop_column("preview")

    with op.batch_alter_table("envoy_delivery", schema=None) as batch_op:
        batch_op.drop_index(
            batch_op.f("ix_envoy_delivery_due_at"),
            sqlite_where=sa.text("due_at IS NOT NULL"),
            postgresql_where=sa.text("due_at IS NOT NULL"),
        )
        batch_op.alter_column("webhook_id", existing_type=sa.TEXT(), nullable=False)
        batch_op.drop_column("recipient")

    with op.batch_alter_table("envoy_decision", schema=None) as batch_op:
        batch_op.drop_column("grant_id")
        batch_op.drop_column("shown")

    with op.batch_alter_table("envoy_chat", schema=None) as batch_op:
        batch_op.drop_index(
            batch_op.f("ix_envoy_chat_owner_automation_created_at"),
            sqlite_where=sa.text("automation IS NOT NULL"),
            postgresql_where=sa.text("automation IS NOT NULL"),
        )
        batch_op.drop_column("trace")
        batch_op.drop_column("last_deleted_turn")
        batch_op.drop_column("learnt")
        batch_op.drop_column("mark")
        batch_op.drop_column("trigger")
        batch_op.drop_column("automation")

    with op.batch_alter_table("envoy_call", schema=None) as batch_op:
        batch_op.drop_index(
            batch_op.f("ix_envoy_call_verify_at"),
            sqlite_where=sa.text("verify_at IS NOT NULL"),
            postgresql_where=sa.text("verify_at IS NOT NULL"),
        )
        batch_op.drop_index(
            batch_op.f("ix_envoy_call_serial_key_status"),
            sqlite_where=sa.text("serial_key IS NOT NULL"),
            postgresql_where=sa.text("serial_key IS NOT NULL"),
        )
        batch_op.drop_index(
            batch_op.f("ix_envoy_call_direct_id_created_at"),
            sqlite_where=sa.text("direct_id IS NOT NULL"),
            postgresql_where=sa.text("direct_id IS NOT NULL"),
        )
        batch_op.alter_column("message_id", existing_type=sa.INTEGER(), nullable=False)
        batch_op.alter_column("chat_id", existing_type=sa.TEXT(), nullable=False)
        batch_op.drop_column("verify_at")
        batch_op.drop_column("verification")
        batch_op.drop_column("shown")
        batch_op.drop_column("notices")
        batch_op.drop_column("notify_at")
        batch_op.drop_column("answers")
        batch_op.drop_column("needs")
        batch_op.drop_column("grant_terms")
        batch_op.drop_column("two_people")
        batch_op.drop_column("stale_preview")
        batch_op.drop_column("preview_digest")
        batch_op.drop_column("preview")
        batch_op.drop_column("returns")
        batch_op.drop_column("sources")
        batch_op.drop_column("mark")
        batch_op.drop_column("serial_key")
        batch_op.drop_column("via")
        batch_op.drop_column("copy_of")
        batch_op.drop_column("direct_id")

    with op.batch_alter_table("envoy_attachment", schema=None) as batch_op:
        batch_op.alter_column("chat_id", existing_type=sa.TEXT(), nullable=False)
        batch_op.drop_column("text")

    with op.batch_alter_table("envoy_assistant", schema=None) as batch_op:
        batch_op.drop_column("tool_choice")
        batch_op.drop_column("reasoning_effort")
        batch_op.drop_column("temperature")
        batch_op.drop_column("max_steps")

    with op.batch_alter_table("envoy_account", schema=None) as batch_op:
        batch_op.drop_column("email")

    with op.batch_alter_table("envoy_share", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_envoy_share_reader"))

    op.drop_table("envoy_share")
    op.drop_table("envoy_serial_key")
    with op.batch_alter_table("envoy_receipt", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_envoy_receipt_created_at"))

    op.drop_table("envoy_receipt")
    op.drop_table("envoy_provider_tally")
    op.drop_table("envoy_muted")
    op.drop_table("envoy_known_tool")
    with op.batch_alter_table("envoy_grant", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_envoy_grant_owner_user_id_tool_ends_at"))

    op.drop_table("envoy_grant")
    with op.batch_alter_table("envoy_direct_caller", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_envoy_direct_caller_user_id"))
        batch_op.drop_index(batch_op.f("ix_envoy_direct_caller_token_id"))

    op.drop_table("envoy_direct_caller")
    op.drop_table("envoy_credential")
    with op.batch_alter_table("envoy_automation", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_envoy_automation_next_at"))

    op.drop_table("envoy_automation")
