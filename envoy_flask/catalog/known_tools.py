"""Noticing that a server has changed a tool's description or schema, both of which a model obeys.

What a server offers when it is first met counts as accepted. So does a tool that it adds later,
unless it is pinned.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from weakref import WeakSet

from sqlalchemy import select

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
                    _row(tool)
                    for tool in tools
                    if tool.name not in known
                    and not (tool.safeguards.pinned and tool.safeguards.server in servers)
                )
        self._met.add(inventory)

    def changes(self, tools: Collection[Tool]) -> list[ToolChange]:
        theirs = select(KnownTool).where(KnownTool.name.in_([tool.name for tool in tools]))
        with self._store.read() as session:
            known = {row.name: row for row in session.scalars(theirs)}
        return [
            ToolChange(tool, row.definition if row else None)
            for tool in tools
            if (row := known.get(tool.name)) is None or row.digest != _digest(tool)
        ]

    def accept(self, operator: Person, tool: Tool | None, seen_digest: str) -> None:
        if tool is None or _digest(tool) != seen_digest:
            raise Conflict("The tool has changed again since you looked. Read it as it is now.")
        with self._store.write() as session:
            advisory_lock(session, "known-tools")
            before = row.definition if (row := session.get(KnownTool, tool.name)) else None
            after = session.merge(_row(tool)).definition
            record_change(session, None, operator, "tool", tool.name, before, after, "accepted")


def served(inventory: Inventory) -> list[Tool]:
    return [tool for tool in inventory.tools.values() if tool.safeguards.server]


def _definition(tool: Tool) -> dict[str, str]:
    schema = json.dumps(tool.input_schema, indent=2, sort_keys=True, ensure_ascii=False)
    return {"description": tool.description, "schema": schema}


def _digest(tool: Tool) -> str:
    whole = json.dumps([tool.description, tool.input_schema], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()


def _row(tool: Tool) -> KnownTool:
    server = tool.safeguards.server
    return KnownTool(
        name=tool.name, server=server, digest=_digest(tool), definition=_definition(tool)
    )
