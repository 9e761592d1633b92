"""Add single sign-on, agents that connect by URL, and the ledger's seal."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    _let_agents_connect()


def _let_agents_connect() -> None:
    for name in ("client_id", "redirect_uri", "resource", "refresh_digest", "family_digest"):
        op.add_column("envoy_token", sa.Column(name, sa.Text))
    op.add_column("envoy_token", sa.Column("secret_expires_at", sa.DateTime))
    op.create_index("ix_envoy_token_family_digest", "envoy_token", ["family_digest"])
    for setting in (
        sa.Column("agents_connect", sa.Boolean, nullable=False, server_default=sa.true()),
        sa.Column("agent_clients", sa.Text, nullable=False, server_default="[]"),
    ):
        op.add_column("envoy_preferences", setting)
    of_client = ("id", "name", "redirect_uris", "source")
    op.create_table(
        "envoy_oauth_client",
        *(sa.Column(name, sa.Text, nullable=False) for name in of_client),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("allowed", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_oauth_client"),
    )
    of_consent = ("digest", "client_id", "label", "user_id", "owner", "toolset")
    of_request = ("resource", "redirect_uri", "code_challenge")
    op.create_table(
        "envoy_oauth_code",
        *(sa.Column(name, sa.Text, nullable=False) for name in (*of_consent, *of_request)),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        sa.Column("token_id", sa.Text),
        sa.PrimaryKeyConstraint("digest", name="pk_envoy_oauth_code"),
    )
