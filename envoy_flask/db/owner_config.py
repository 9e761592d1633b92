"""The configuration that binds an owner's calls, kept in each process until it changes.

A transaction that writes to one of its tables gives the configuration a new revision. Each use
reads that revision, so an edit binds every process at its next step or claim.
"""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, exists, or_, select, update
from sqlalchemy.orm import Session

from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.budget import Budget, ToolLimit
from envoy_flask.db.tables.pause import Pause
from envoy_flask.db.tables.plugin import NameChoice, PluginSwitch
from envoy_flask.db.tables.preference import Preferences, preferences_of
from envoy_flask.db.tables.revision import ConfigRevision
from envoy_flask.db.tables.toolset import SavedToolset, ToolRule
from envoy_flask.db.tables.webhook import Webhook
from envoy_flask.tools.rules import Rule, RulesByTool, by_tool

MAX_OWNERS = 1000
REVISION = select(ConfigRevision.__table__)

_OF_PLUGINS = (PluginSwitch, NameChoice)
_OF_OWNERS = (SavedToolset, ToolRule, Assistant, Preferences, ToolLimit, Budget, Webhook, Pause)
_TABLES = frozenset(each.__table__ for each in (*_OF_PLUGINS, *_OF_OWNERS))
_EDITED = "envoy_edited_config"


@dataclass(frozen=True, eq=False)
class OwnerConfig:
    """One moment of it. Threads share these rows, so never change one or add it to a session."""

    revision: str
    disabled_plugins: frozenset[str]
    name_choices: dict[str, str]
    toolsets: Mapping[str, SavedToolset]
    rules: RulesByTool
    assistants: Mapping[str, Assistant]
    preferences: Preferences
    has_budgets: bool
    has_webhooks: bool
    pauses: Sequence[Pause]
    """The operator's first, then the owner's own."""

    @property
    def pause(self) -> Pause | None:
        return self.pauses[0] if self.pauses else None


class OwnerConfigs:
    """Those of the owners who were active last."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str | None, OwnerConfig] = OrderedDict()
        self._lock = threading.Lock()

    def current(
        self, connection: Connection, owner: str | None, revision: str | None = None
    ) -> OwnerConfig:
        """With no owner, plugins are as for anyone.

        Unless something has changed it takes one statement, or none with a `revision` just read.
        """
        revision = revision or connection.execute(REVISION).scalar_one()
        if _EDITED in connection.info:
            # This transaction's own edits may yet be rolled back.
            return _load(connection, owner, revision)
        config = self._kept.get(owner)
        while config is None or config.revision != revision:
            config = _load(connection, owner, revision)
            # An edit that was committed meanwhile would be in some of the tables only.
            revision = connection.execute(REVISION).scalar_one()
        with self._lock:
            self._kept[owner] = config
            self._kept.move_to_end(owner)
            if len(self._kept) > MAX_OWNERS:
                self._kept.popitem(last=False)
        return config


def note_edit(connection: Connection, statement: Any, *_: object) -> None:
    """Listens to every statement, so that no writer has to remember the revision."""
    if getattr(statement, "table", None) in _TABLES:
        connection.info[_EDITED] = True


def forget_edits(_connection: object, record: Any, *_: object) -> None:
    """Listens for a connection that leaves the pool."""
    record.info.pop(_EDITED, None)


def revise_if_edited(connection: Connection) -> None:
    """Just before the commit: whoever holds this row waits for no other, so it cannot deadlock."""
    if _EDITED in connection.info:
        connection.execute(update(ConfigRevision).values(revision=new_id()))


def rules_of(session: Session, owner: str | None) -> list[Rule]:
    """The admins' rules, with the hourly limits among them."""
    saved = session.scalars(select(ToolRule).filter_by(owner=owner)).all()
    limits = session.scalars(select(ToolLimit).filter_by(owner=owner)).all()
    return [
        *(Rule.saved_as(row.key, row) for row in saved),
        *(Rule.hourly_limit(row.tool, row.calls_per_hour) for row in limits),
    ]


def _load(connection: Connection, owner: str | None, revision: str) -> OwnerConfig:
    def owned(table: Any) -> Any:
        return session.scalars(select(table).where(table.owner == owner))

    hears_owner = or_(Webhook.owner.is_(None), Webhook.owner == owner)
    pauses = select(Pause).where(Pause.covers(owner)).order_by(Pause.owner.is_not(None))
    # In a session of their own, the rows are not tied to the transaction that asked first.
    with Session(connection) as session:
        switches = session.scalars(select(PluginSwitch)).all()
        return OwnerConfig(
            revision,
            disabled_plugins=frozenset(row.plugin for row in switches if not row.is_on_for(owner)),
            name_choices={row.name: row.plugin for row in session.scalars(select(NameChoice))},
            toolsets={row.key: row for row in owned(SavedToolset)},
            rules=by_tool(rules_of(session, owner)),
            assistants={row.key: row for row in owned(Assistant)},
            preferences=preferences_of(session, owner or ""),
            has_budgets=bool(session.scalar(select(exists().where(Budget.owner == owner)))),
            has_webhooks=bool(session.scalar(select(exists().where(hears_owner)))),
            pauses=session.scalars(pauses).all(),
        )
