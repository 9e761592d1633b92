"""Index when calls finish, and store a file or long arguments only once."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    _index_finished_calls()
    _move_bytes_of_attachments()
    repeats = sa.Column("repeats_arguments", sa.Boolean, server_default=sa.false(), nullable=False)
    op.add_column("envoy_ledger", repeats)


def _index_finished_calls() -> None:
    """So that judging a repeat reads only the latest."""
    is_direct = sa.text("direct_id IS NOT NULL")
    op.create_index(
        "ix_envoy_call_finished_at",
        "envoy_call",
        ["finished_at"],
        sqlite_where=is_direct,
        postgresql_where=is_direct,
    )


def _move_bytes_of_attachments() -> None:
    op.create_table(
        "envoy_file_content",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.Column("text", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_file_content"),
    )
    op.execute("INSERT INTO envoy_file_content SELECT id, data, text FROM envoy_attachment")
    with op.batch_alter_table("envoy_attachment") as table:
        table.drop_column("data")
        table.drop_column("text")
        table.add_column(sa.Column("content_id", sa.Text))
        table.add_column(sa.Column("text_size", sa.Integer))
    # PostgreSQL lets go of a dropped column's bytes only when their row is written.
    op.execute(
        "UPDATE envoy_attachment SET content_id = id, text_size = "
        "(SELECT length(text) FROM envoy_file_content AS c WHERE c.id = envoy_attachment.id)"
    )
    with op.batch_alter_table("envoy_attachment") as table:
        table.alter_column("content_id", existing_type=sa.Text, nullable=False)
        table.create_foreign_key(
            "fk_envoy_attachment_content_id", "envoy_file_content", ["content_id"], ["id"]
        )
        table.create_index("ix_envoy_attachment_content_id", ["content_id"])
