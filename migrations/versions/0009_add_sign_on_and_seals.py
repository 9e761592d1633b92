"""Add single sign-on, agents that connect by URL, and the ledger's seal."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    _link_accounts()
    _let_agents_connect()
    _never_reuse_ids()
    _add_seal()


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


def _never_reuse_ids() -> None:
    """Earlier migrations rebuilt these tables on SQLite, and lost their AUTOINCREMENT."""
    connection = op.get_bind()
    if connection.dialect.name != "sqlite":
        return
    query = sa.text(
        "SELECT name, sql FROM sqlite_master "
        "WHERE type = 'index' AND tbl_name = :table AND sql IS NOT NULL"
    )
    for table in ("envoy_ledger", "envoy_message"):
        # Made again from their own text, so that a partial index keeps its condition.
        indexes = connection.execute(query, {"table": table}).all()
        for name, _ in indexes:
            op.drop_index(name)
        options = {"sqlite_autoincrement": True}
        with op.batch_alter_table(table, recreate="always", table_kwargs=options):
            pass
        for _, statement in indexes:
            connection.exec_driver_sql(statement)


def _add_seal() -> None:
    wide = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.add_column("envoy_ledger", sa.Column("proof", sa.Text))
    op.create_table(
        "envoy_seal_link",
        sa.Column("position", wide, nullable=False, autoincrement=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("entry_id", wide),
        *(sa.Column(name, sa.Text) for name in ("nonce", "found", "digest", "salt")),
        sa.Column("chain", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("position", name="pk_envoy_seal_link"),
    )
    op.create_index("ix_envoy_seal_link_entry_id", "envoy_seal_link", ["entry_id"])
    op.create_table(
        "envoy_seal_note",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "body", "signature")),
        sa.PrimaryKeyConstraint("name", name="pk_envoy_seal_note"),
    )


def _link_accounts() -> None:
    identity = ["oidc_issuer", "oidc_subject"]
    for name in identity:
        op.add_column("envoy_account", sa.Column(name, sa.Text))
    op.create_index(
        "ix_envoy_account_oidc_issuer_oidc_subject", "envoy_account", identity, unique=True
    )
    op.add_column("envoy_account", sa.Column("confirmed_at", sa.DateTime))
    by_password = sa.Column("by_password", sa.Boolean, nullable=False, server_default=sa.true())
    op.add_column("envoy_sign_in", by_password)
