"""Noticing that a server has changed a tool's description or schema, both of which a model obeys.

The tools of a server's first listing are accepted, and so are later additions unless it is pinned.
If a server lists tools per person, each person has their own first listing. A version that an
operator accepts is accepted for everyone who is offered it.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from weakref import WeakSet

from sqlalchemy import delete, select

from envoy_flask.db.store import Store, advisory_lock
from envoy_flask.db.tables.change import record_change
from envoy_flask.db.tables.plugin import KnownTool
from envoy_flask.errors import Conflict
from envoy_flask.person import Person
from envoy_flask.plugins.inventory import Inventory
from envoy_flask.tools.declaring import Tool


@dataclass(frozen=True)
class ToolChange:
    tool: Tool
    before: dict[str, str] | None
    """None for a new tool."""

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def after(self) -> dict[str, str]:
        return _definition(self.tool)

    @property
    def digest(self) -> str:
        return _digest(self.tool)


class KnownTools:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._met: WeakSet[Inventory] = WeakSet()

    def meet(self, inventory: Inventory) -> None:
        if inventory in self._met:
            return
        if tools := served(inventory):
            with self._store.write() as session:
                advisory_lock(session, "known-tools")
                known = dict(session.execute(select(KnownTool.name, KnownTool.server)).all())
                servers = set(known.values())
                session.add_all(
                    _row(tool, _key(tool), _list_of(tool))
                    for tool in tools
                    if _key(tool) not in known
                    and not (tool.safeguards.pinned and _list_of(tool) in servers)
                )
        self._met.add(inventory)

    def changes(self, tools: Collection[Tool]) -> list[ToolChange]:
        """The unaccepted changes. One that affects several people is listed once."""
        lists = {each for tool in tools for each in (_list_of(tool), tool.safeguards.server)}
        digests = select(KnownTool.name, KnownTool.digest).where(KnownTool.server.in_(lists))
        found = {}
        with self._store.read() as session:
            known = dict(session.execute(digests).all())
            for tool in tools:
                digest = _digest(tool)
                if digest != known.get(_key(tool)) and digest != known.get(_accepted_key(tool)):
                    row = session.get(KnownTool, _key(tool))
                    found[tool.name, digest] = ToolChange(tool, row.definition if row else None)
        return list(found.values())

    def accept(self, operator: Person, inventory: Inventory, name: str, seen_digest: str) -> None:
        seen = (t for t in served(inventory) if t.name == name and _digest(t) == seen_digest)
        if (tool := next(seen, None)) is None:
            raise Conflict("The tool has changed again since you looked. Read it as it is now.")
        with self._store.write() as session:
            advisory_lock(session, "known-tools")
            before = row.definition if (row := session.get(KnownTool, _key(tool))) else None
            after = session.merge(_row(tool, _accepted_key(tool), tool.safeguards.server))
            record_change(
                session, None, operator, "tool", name, before, after.definition, "accepted"
            )

    def forget(self, user_id: str) -> None:
        """Drop the lists that were the person's own, under every owner."""
        theirs = KnownTool.server.endswith(f"@{_hashed(user_id)}")
        with self._store.write() as session:
            session.execute(delete(KnownTool).where(theirs))


def served(inventory: Inventory) -> list[Tool]:
    return [tool for tool in inventory.versions if tool.safeguards.server]


def _key(tool: Tool) -> str:
    return tool.name + _whose(tool)


def _accepted_key(tool: Tool) -> str:
    """People's versions of one name differ, so several can be accepted at once."""
    return f"{tool.name}#{_digest(tool)}" if tool.safeguards.listed_for else tool.name


def _list_of(tool: Tool) -> str:
    return f"{tool.safeguards.server}{_whose(tool)}"


def _whose(tool: Tool) -> str:
    return "".join(f"@{_hashed(part)}" for part in tool.safeguards.listed_for or ())


def _hashed(text: str) -> str:
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:32]


def _definition(tool: Tool) -> dict[str, str]:
    schema = json.dumps(tool.input_schema, indent=2, sort_keys=True, ensure_ascii=False)
    return {"description": tool.description, "schema": schema}


def _digest(tool: Tool) -> str:
    whole = json.dumps([tool.description, tool.input_schema], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()


def _row(tool: Tool, key: str, server: str | None) -> KnownTool:
    return KnownTool(name=key, server=server, digest=_digest(tool), definition=_definition(tool))
