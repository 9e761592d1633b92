"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "envoy_account",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("is_active", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_account")),
    )
    op.create_table(
        "envoy_assistant",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("prompts", sa.Text(), nullable=False),
        sa.Column("toolset", sa.Text(), nullable=True),
        sa.Column("openers", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("public", sa.Boolean(), nullable=False),
        sa.Column("public_id", sa.Text(), nullable=False),
        sa.Column(
            "daily_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.PrimaryKeyConstraint("owner", "key", name=op.f("pk_envoy_assistant")),
        sa.UniqueConstraint("public_id", name=op.f("uq_envoy_assistant_public_id")),
    )
    op.create_table(
        "envoy_budget",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=True),
        sa.Column("daily_usd", sa.Double(), nullable=True),
        sa.Column("monthly_usd", sa.Double(), nullable=True),
        sa.Column(
            "daily_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.Column(
            "monthly_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.PrimaryKeyConstraint("owner", "subject", name=op.f("pk_envoy_budget")),
    )
    op.create_table(
        "envoy_change",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor_id", sa.Text(), nullable=True),
        sa.Column("actor_name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("before", sa.Text(), nullable=True),
        sa.Column("after", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_change")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("envoy_change", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_change_owner_id"), ["owner", "id"], unique=False)

    op.create_table(
        "envoy_chat",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("visitor_id", sa.Text(), nullable=True),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("toolset", sa.Text(), nullable=True),
        sa.Column("assistant", sa.Text(), nullable=True),
        sa.Column("prompt_version_ids", sa.Text(), nullable=False),
        sa.Column("instructions", sa.Text(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("plugin_state", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stopping", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("cleared_revision", sa.Integer(), nullable=False),
        sa.Column("changed_at", sa.DateTime(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("active_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_chat")),
    )
    with op.batch_alter_table("envoy_chat", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_chat_changed_at"), ["changed_at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_envoy_chat_owner_active_at"), ["owner", "active_at"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_chat_state_user_id"), ["state", "user_id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_chat_user_id_owner_active_at_id"),
            ["user_id", "owner", "active_at", "id"],
            unique=False,
        )
        batch_op.create_index(batch_op.f("ix_envoy_chat_visitor_id"), ["visitor_id"], unique=False)

    op.create_table(
        "envoy_chore",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_envoy_chore")),
    )
    op.create_table(
        "envoy_ledger",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("chat_id", sa.Text(), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.Column("actor_id", sa.Text(), nullable=True),
        sa.Column("actor_name", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=True),
        sa.Column("rule", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("waited_seconds", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_ledger")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("envoy_ledger", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_ledger_call_id"), ["call_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_envoy_ledger_chat_id"), ["chat_id"], unique=False)
        batch_op.create_index(
            "ix_envoy_ledger_outcomes", ["owner", "final", "at", "tool", "status"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_ledger_owner_actor_id_at"),
            ["owner", "actor_id", "at"],
            unique=False,
            sqlite_where=sa.text("actor_id IS NOT NULL"),
            postgresql_where=sa.text("actor_id IS NOT NULL"),
        )
        batch_op.create_index(batch_op.f("ix_envoy_ledger_owner_at"), ["owner", "at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_envoy_ledger_owner_status_at"), ["owner", "status", "at"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_ledger_owner_tool_at"), ["owner", "tool", "at"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_ledger_owner_user_id_at"), ["owner", "user_id", "at"], unique=False
        )
        batch_op.create_index(
            "ix_envoy_ledger_waits",
            ["owner", "at", "tool", "waited_seconds"],
            unique=False,
            sqlite_where=sa.text("waited_seconds IS NOT NULL"),
            postgresql_where=sa.text("waited_seconds IS NOT NULL"),
        )

    op.create_table(
        "envoy_member",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "user_id", name=op.f("pk_envoy_member")),
    )
    op.create_table(
        "envoy_model",
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("is_default", sa.Boolean(), nullable=False),
        sa.Column("edited", sa.Boolean(), nullable=False),
        sa.Column("tools", sa.Boolean(), nullable=False),
        sa.Column("images", sa.Boolean(), nullable=False),
        sa.Column("pdfs", sa.Boolean(), nullable=False),
        sa.Column("context_window", sa.Integer(), nullable=True),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("sealed_headers", sa.Text(), nullable=True),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("provider", "name", name=op.f("pk_envoy_model")),
    )
    op.create_table(
        "envoy_name_choice",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("plugin", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_envoy_name_choice")),
    )
    op.create_table(
        "envoy_password_attempt",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name_digest", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_password_attempt")),
    )
    with op.batch_alter_table("envoy_password_attempt", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_password_attempt_address"), ["address"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_envoy_password_attempt_at"), ["at"], unique=False)

    op.create_table(
        "envoy_plugin_switch",
        sa.Column("plugin", sa.Text(), nullable=False),
        sa.Column("is_on", sa.Boolean(), nullable=False),
        sa.Column("exceptions", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("plugin", name=op.f("pk_envoy_plugin_switch")),
    )
    op.create_table(
        "envoy_preferences",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("approval_expiry_seconds", sa.Integer(), nullable=True),
        sa.Column("assistants_only", sa.Boolean(), nullable=False),
        sa.Column("chat_retention_days", sa.Integer(), nullable=True),
        sa.Column("ledger_retention_days", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("owner", name=op.f("pk_envoy_preferences")),
    )
    op.create_table(
        "envoy_price",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("input", sa.Double(), nullable=False),
        sa.Column("output", sa.Double(), nullable=False),
        sa.Column("cache_read", sa.Double(), nullable=True),
        sa.Column("cache_write", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("model", name=op.f("pk_envoy_price")),
    )
    op.create_table(
        "envoy_process",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("key_proof", sa.Text(), nullable=False),
        sa.Column("alive_until", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_process")),
    )
    op.create_table(
        "envoy_prompt",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_prompt")),
        sa.UniqueConstraint("owner", "name", name=op.f("uq_envoy_prompt_owner_name")),
    )
    op.create_table(
        "envoy_provider",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("preset", sa.Text(), nullable=False),
        sa.Column("protocol", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("sealed_key", sa.Text(), nullable=True),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_envoy_provider")),
    )
    op.create_table(
        "envoy_token",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_token")),
        sa.UniqueConstraint("digest", name=op.f("uq_envoy_token_digest")),
    )
    with op.batch_alter_table("envoy_token", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_token_user_id"), ["user_id"], unique=False)

    op.create_table(
        "envoy_tool_limit",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("calls_per_hour", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "tool", name=op.f("pk_envoy_tool_limit")),
    )
    op.create_table(
        "envoy_tool_rule",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("consent", sa.Text(), nullable=True),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("approver", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("owner", "tool", name=op.f("pk_envoy_tool_rule")),
    )
    op.create_table(
        "envoy_tool_use",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("spender", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_tool_use")),
    )
    with op.batch_alter_table("envoy_tool_use", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_tool_use_owner_tool_spender_at"),
            ["owner", "tool", "spender", "at"],
            unique=False,
        )

    op.create_table(
        "envoy_toolset",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("tools", sa.Text(), nullable=False),
        sa.Column("include", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "key", name=op.f("pk_envoy_toolset")),
    )
    op.create_table(
        "envoy_usage",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("spender", sa.Text(), nullable=False),
        sa.Column("assistant", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column(
            "input_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "output_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "cached_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "estimated_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column(
            "unpriced_tokens", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(
            "owner", "day", "spender", "assistant", "model", name=op.f("pk_envoy_usage")
        ),
    )
    with op.batch_alter_table("envoy_usage", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_usage_forgotten"), ["forgotten"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_envoy_usage_spender_owner_day"),
            ["spender", "owner", "day"],
            unique=False,
        )

    op.create_table(
        "envoy_visitor_act",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("visitor_id", sa.Text(), nullable=False),
        sa.Column("network", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_visitor_act")),
    )
    with op.batch_alter_table("envoy_visitor_act", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_visitor_act_at"), ["at"], unique=False)
        batch_op.create_index(batch_op.f("ix_envoy_visitor_act_network"), ["network"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_envoy_visitor_act_visitor_id"), ["visitor_id"], unique=False
        )

    op.create_table(
        "envoy_webhook",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("sealed_secret", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_webhook")),
    )
    op.create_table(
        "envoy_delivery",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("webhook_id", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["webhook_id"],
            ["envoy_webhook.id"],
            name=op.f("fk_envoy_delivery_webhook_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_delivery")),
    )
    with op.batch_alter_table("envoy_delivery", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_delivery_created_at"), ["created_at"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_delivery_webhook_id_due_at"),
            ["webhook_id", "due_at"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_delivery_webhook_id_id"), ["webhook_id", "id"], unique=False
        )

    op.create_table(
        "envoy_message",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("chat_id", sa.Text(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("reasoning", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("provider_calls", sa.Text(), nullable=False),
        sa.Column("opaque", sa.Text(), nullable=True),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("stop_reason", sa.Text(), nullable=True),
        sa.Column("activity", sa.Text(), nullable=True),
        sa.Column("notice", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("error_kind", sa.Text(), nullable=True),
        sa.Column("input_estimate", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cached_tokens", sa.Integer(), nullable=True),
        sa.Column("usage_estimated", sa.Boolean(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("lease_token", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.DateTime(), nullable=True),
        sa.Column("deaths", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chat_id"], ["envoy_chat.id"], name=op.f("fk_envoy_message_chat_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_message")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("envoy_message", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_message_chat_id_id"), ["chat_id", "id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_envoy_message_chat_id_revision"), ["chat_id", "revision"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_envoy_message_status"), ["status"], unique=False)

    op.create_table(
        "envoy_prompt_version",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column(
            "prompt_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("author_id", sa.Text(), nullable=True),
        sa.Column("author_name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["prompt_id"], ["envoy_prompt.id"], name=op.f("fk_envoy_prompt_version_prompt_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_prompt_version")),
        sa.UniqueConstraint(
            "prompt_id", "number", name=op.f("uq_envoy_prompt_version_prompt_id_number")
        ),
    )
    op.create_table(
        "envoy_sign_in",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["account_id"], ["envoy_account.id"], name=op.f("fk_envoy_sign_in_account_id")
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_envoy_sign_in")),
    )
    with op.batch_alter_table("envoy_sign_in", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_sign_in_account_id"), ["account_id"], unique=False
        )

    op.create_table(
        "envoy_call",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("chat_id", sa.Text(), nullable=False),
        sa.Column(
            "message_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False
        ),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("provider_id", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("plugin", sa.Text(), nullable=True),
        sa.Column("access", sa.Text(), nullable=False),
        sa.Column("on_client", sa.Boolean(), nullable=False),
        sa.Column("serial", sa.Boolean(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("asked_arguments", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), nullable=True),
        sa.Column("shown_arguments", sa.Text(), nullable=False),
        sa.Column("arguments_revision", sa.Integer(), nullable=False),
        sa.Column("edited", sa.Boolean(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("demands", sa.Text(), nullable=False),
        sa.Column("needs_role", sa.Boolean(), nullable=False),
        sa.Column("unstaffed", sa.Text(), nullable=False),
        sa.Column("deadline", sa.DateTime(), nullable=True),
        sa.Column("progress", sa.Text(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("model_text", sa.Text(), nullable=False),
        sa.Column("warning", sa.Text(), nullable=True),
        sa.Column("late", sa.Text(), nullable=True),
        sa.Column("resolution", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("asked_at", sa.DateTime(), nullable=True),
        sa.Column("started_at", sa.DateTime(), nullable=True),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("lease_token", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.DateTime(), nullable=True),
        sa.Column("deaths", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["envoy_chat.id"], name=op.f("fk_envoy_call_chat_id")),
        sa.ForeignKeyConstraint(
            ["message_id"], ["envoy_message.id"], name=op.f("fk_envoy_call_message_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_call")),
    )
    with op.batch_alter_table("envoy_call", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_envoy_call_chat_id_revision"), ["chat_id", "revision"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_envoy_call_message_id"), ["message_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_envoy_call_status_owner"), ["status", "owner"], unique=False
        )

    op.create_table(
        "envoy_attachment",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("chat_id", sa.Text(), nullable=False),
        sa.Column(
            "message_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True
        ),
        sa.Column("call_id", sa.Text(), nullable=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["call_id"], ["envoy_call.id"], name=op.f("fk_envoy_attachment_call_id")
        ),
        sa.ForeignKeyConstraint(
            ["chat_id"], ["envoy_chat.id"], name=op.f("fk_envoy_attachment_chat_id")
        ),
        sa.ForeignKeyConstraint(
            ["message_id"], ["envoy_message.id"], name=op.f("fk_envoy_attachment_message_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_attachment")),
    )
    with op.batch_alter_table("envoy_attachment", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_attachment_call_id"), ["call_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_envoy_attachment_chat_id"), ["chat_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_envoy_attachment_message_id"), ["message_id"], unique=False
        )

    op.create_table(
        "envoy_decision",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("call_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("arguments_revision", sa.Integer(), nullable=False),
        sa.Column("approved", sa.Boolean(), nullable=False),
        sa.Column("edited", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["call_id"], ["envoy_call.id"], name=op.f("fk_envoy_decision_call_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_envoy_decision")),
    )
    with op.batch_alter_table("envoy_decision", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_envoy_decision_call_id"), ["call_id"], unique=False)


def downgrade() -> None:
    op.drop_table("envoy_decision")
    op.drop_table("envoy_attachment")
    op.drop_table("envoy_call")
    op.drop_table("envoy_sign_in")
    op.drop_table("envoy_prompt_version")
    op.drop_table("envoy_message")
    op.drop_table("envoy_delivery")
    op.drop_table("envoy_webhook")
    op.drop_table("envoy_visitor_act")
    op.drop_table("envoy_usage")
    op.drop_table("envoy_toolset")
    op.drop_table("envoy_tool_use")
    op.drop_table("envoy_tool_rule")
    op.drop_table("envoy_tool_limit")
    op.drop_table("envoy_token")
    op.drop_table("envoy_provider")
    op.drop_table("envoy_prompt")
    op.drop_table("envoy_process")
    op.drop_table("envoy_price")
    op.drop_table("envoy_preferences")
    op.drop_table("envoy_plugin_switch")
    op.drop_table("envoy_password_attempt")
    op.drop_table("envoy_name_choice")
    op.drop_table("envoy_model")
    op.drop_table("envoy_member")
    op.drop_table("envoy_ledger")
    op.drop_table("envoy_chore")
    op.drop_table("envoy_chat")
    op.drop_table("envoy_change")
    op.drop_table("envoy_budget")
    op.drop_table("envoy_assistant")
    op.drop_table("envoy_account")
