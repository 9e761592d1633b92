"""Add approvals and callers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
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
        "envoy_muted",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_envoy_muted")),
    )
    op.create_table(
        "envoy_serial_key",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("lease_token", sa.Text(), nullable=False),
        sa.Column("lease_until", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_envoy_serial_key")),
    )
    with op.batch_alter_table("envoy_account", schema=None) as batch_op:
        batch_op.add_column(sa.Column("email", sa.Text(), nullable=True))

    with op.batch_alter_table("envoy_call", schema=None) as batch_op:
        batch_op.add_column(sa.Column("via", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("serial_key", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("preview", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("preview_digest", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("stale_preview", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("two_people", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(sa.Column("grant_terms", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("notify_at", sa.DateTime(), nullable=True))
        batch_op.add_column(
            sa.Column("notices", sa.Integer(), server_default=sa.text("0"), nullable=False)
        )
        batch_op.add_column(sa.Column("verification", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("verify_at", sa.DateTime(), nullable=True))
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

    with op.batch_alter_table("envoy_webhook", schema=None) as batch_op:
        batch_op.add_column(sa.Column("role", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("is_gone", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(
            sa.Column("revision", sa.Integer(), server_default=sa.text("0"), nullable=False)
        )


def downgrade() -> None:
    with op.batch_alter_table("envoy_webhook", schema=None) as batch_op:
        batch_op.drop_column("revision")
        batch_op.drop_column("is_gone")
        batch_op.drop_column("role")

    with op.batch_alter_table("envoy_preferences", schema=None) as batch_op:
        batch_op.drop_column("untrusted_web_search")
        batch_op.drop_column("untrusted_attachments")
        batch_op.drop_column("two_people")

    with op.batch_alter_table("envoy_ledger", schema=None) as batch_op:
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
        batch_op.drop_column("verify_at")
        batch_op.drop_column("verification")
        batch_op.drop_column("notices")
        batch_op.drop_column("notify_at")
        batch_op.drop_column("grant_terms")
        batch_op.drop_column("two_people")
        batch_op.drop_column("stale_preview")
        batch_op.drop_column("preview_digest")
        batch_op.drop_column("preview")
        batch_op.drop_column("serial_key")
        batch_op.drop_column("via")

    with op.batch_alter_table("envoy_account", schema=None) as batch_op:
        batch_op.drop_column("email")

    op.drop_table("envoy_serial_key")
    op.drop_table("envoy_muted")
    with op.batch_alter_table("envoy_grant", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_envoy_grant_owner_user_id_tool_ends_at"))

    op.drop_table("envoy_grant")
