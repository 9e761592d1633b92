"""Let calls be undone, found by a value and noted."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_MASK = "••••••••"
_MOST_VALUES = 64
_LONGEST = 200
_MOST_READ = 1000
_TEXT_READ = 2000
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?")
_WORD = re.compile(r"\w+(?:(?:[-.@+]|(?<=\d),(?=\d{3}\b))\w+)*")
_NAMES_SOMETHING = re.compile(r"[\d@]")


def upgrade() -> None:
    _keep_undos()
    _add_inbox()
    op.add_column("envoy_chat", sa.Column("meanwhile", sa.Text))
    _index_values()


def _index_values() -> None:
    table = op.create_table(
        "envoy_ledger_value",
        sa.Column("call_id", sa.Text, nullable=False),
        sa.Column("digest", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.PrimaryKeyConstraint("call_id", "digest", name="pk_envoy_ledger_value"),
        sqlite_with_rowid=False,
    )
    calls = "SELECT DISTINCT call_id FROM envoy_ledger WHERE call_id > :after ORDER BY call_id"
    batch = sa.text(
        "SELECT call_id, owner, arguments, grounds FROM envoy_ledger "
        f"WHERE call_id IN ({calls} LIMIT 1000) ORDER BY call_id, id"
    )
    after = ""
    while entries := op.get_bind().execute(batch, {"after": after}).all():
        rows = []
        for call_id, group in groupby(entries, key=lambda entry: entry.call_id):
            its = list(group)
            grounds = next((each.grounds for each in reversed(its) if each.grounds), "{}")
            arguments, facts = json.loads(its[-1].arguments), json.loads(grounds).get("facts")
            digests = _digests_of(its[-1].owner, arguments, facts)
            rows += [{"call_id": call_id, "digest": digest} for digest in digests]
        if rows:
            op.get_bind().execute(table.insert(), rows)
        after = entries[-1].call_id
    op.create_index("ix_envoy_ledger_value_digest_call_id", table.name, ["digest", "call_id"])


def _add_inbox() -> None:
    """`schema.upgrade` fills these tables for the calls that wait already."""
    op.create_table(
        "envoy_waiting",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("user_name", sa.Text, nullable=False),
        sa.Column("triggered_by", sa.Text),
        sa.Column("tool", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("arguments_revision", sa.Integer, nullable=False),
        sa.Column("awaits_role", sa.Boolean, nullable=False),
        sa.Column("two_people", sa.Boolean, nullable=False),
        sa.Column("is_warned", sa.Boolean, nullable=False),
        sa.Column("cannot_run", sa.Boolean, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("summary", sa.Text),
        sa.Column("excerpt", sa.Text, nullable=False),
        sa.Column("figures", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_envoy_waiting"),
        sa.ForeignKeyConstraint(["id"], ["envoy_call.id"], name="fk_envoy_waiting_id"),
    )
    op.create_index("ix_envoy_waiting_owner_user_id", "envoy_waiting", ["owner", "user_id"])
    op.create_table(
        "envoy_waiting_role",
        sa.Column("call_id", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("call_id", "role", name="pk_envoy_waiting_role"),
        sa.ForeignKeyConstraint(
            ["call_id"], ["envoy_call.id"], name="fk_envoy_waiting_role_call_id"
        ),
    )
    op.create_index("ix_envoy_waiting_role_owner_role", "envoy_waiting_role", ["owner", "role"])


def _keep_undos() -> None:
    def where(condition: str) -> dict[str, Any]:
        return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}

    op.add_column("envoy_call", sa.Column("undoes", sa.Text))
    op.add_column("envoy_ledger", sa.Column("undoes", sa.Text))
    op.create_index(
        "ix_envoy_ledger_undoes", "envoy_ledger", ["undoes"], **where("undoes IS NOT NULL")
    )
    op.create_table(
        "envoy_undo",
        sa.Column("call_id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("toolset", sa.Text, nullable=False),
        sa.Column("assistant", sa.Text),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("tool", sa.Text, nullable=False),
        sa.Column("plugin", sa.Text, nullable=False),
        sa.Column("arguments", sa.Text),
        sa.Column("trust", sa.Text, server_default="{}", nullable=False),
        sa.Column("state", sa.Text, server_default="{}", nullable=False),
        sa.Column("is_news", sa.Boolean, server_default=sa.false(), nullable=False),
        sa.PrimaryKeyConstraint("call_id", name="pk_envoy_undo"),
    )
    op.create_index("ix_envoy_undo_owner_created_at", "envoy_undo", ["owner", "created_at"])
    op.create_index("ix_envoy_undo_call_id", "envoy_undo", ["call_id"], **where("is_news"))


def _digests_of(owner: str, arguments: Any, facts: Any) -> set[int]:
    """`db.ledger_values` as of this revision, copied so that later changes cannot reach it."""
    digests: set[int] = set()
    for text in _texts(arguments, facts):
        if len(text) <= _LONGEST and _MASK not in text and _plain(text):
            digests.add(_digest(owner, text))
            if len(digests) == _MOST_VALUES:
                break
    return digests


def _texts(arguments: Any, facts: Any) -> Iterator[str]:
    """Whole values, and then the numbers, codes and addresses that stand inside a text."""
    values = list(islice(_outermost_first(arguments, facts), _MOST_READ))
    yield from values
    for value in values:
        words = (word for word in _WORD.finditer(value, 0, _TEXT_READ) if word.end() < _TEXT_READ)
        yield from filter(_NAMES_SOMETHING.search, (word[0] for word in words))


def _outermost_first(*values: Any) -> Iterator[str]:
    """So that a long list of items does not crowd out the order's own number."""
    waiting = deque(values)
    while waiting:
        value = waiting.popleft()
        if isinstance(value, dict | list):
            waiting.extend(islice(value.values() if isinstance(value, dict) else value, _MOST_READ))
        elif isinstance(value, float):
            yield format(Decimal(repr(value)), "f")
        elif value is not None:
            yield str(value)


def _plain(text: str) -> str:
    """One spelling for 1042, "#1042" and 1,042.00. A leading zero stays: 007 is a code."""
    text = " ".join(text.casefold().split()).strip("\"'“”").lstrip("#$€£ ")
    if not _NUMBER.fullmatch(text):
        return text
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace(",", "")


def _digest(owner: str, text: str) -> int:
    named = f"{owner}\0{_plain(text)}".encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(named, digest_size=8).digest(), "big", signed=True)
