"""What is installed, and an operator's say over it: switches, and who keeps a contested name."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import select

from envoy_flask.catalog.reading import Catalog
from envoy_flask.db.tables.change import Change, hold_history, record_change
from envoy_flask.db.tables.member import Member
from envoy_flask.db.tables.plugin import NameChoice, PluginSwitch
from envoy_flask.errors import BadInput, Missing
from envoy_flask.person import Person
from envoy_flask.plugins.inventory import Clash
from envoy_flask.plugins.plugin import Plugin, Problem
from envoy_flask.saves import (
    Values,
    changed_fields,
)


@dataclass(frozen=True)
class Switch:
    on: bool = True
    exceptions: tuple[str, ...] = ()
    """The owners for whom the opposite holds."""

    @classmethod
    def of(cls, row: PluginSwitch | None) -> "Switch":
        return cls(row.on, tuple(row.exceptions)) if row else cls()

    def __str__(self) -> str:
        owners = ", ".join(self.exceptions)
        if owners:
            return f"off for {owners}" if self.on else f"on only for {owners}"
        return "on" if self.on else "off"


@dataclass(frozen=True)
class Installed:
    plugin: Plugin
    switch: Switch
    problems: list[Problem]

    @property
    def models(self) -> list[str]:
        providers = self.plugin.providers
        return [f"{each.key}:{model.name}" for each in providers for model in each.models]


def installed(catalog: Catalog) -> list[Installed]:
    with catalog.store.read() as session:
        rows = {row.plugin: row for row in session.scalars(select(PluginSwitch))}
    return [
        Installed(plugin, Switch.of(rows.get(plugin.name)), plugin.problems)
        for plugin in catalog.registry.plugins
    ]


def clashes(catalog: Catalog) -> list[Clash]:
    """Among the plugins that are on for anyone, settled or not."""
    return catalog.inventory(None).clashes


def known_owners(catalog: Catalog) -> set[str]:
    """Those that Envoy has met. A host may have more."""
    with catalog.store.read() as session:
        found = [session.scalars(select(table.owner).distinct()) for table in (Member, Change)]
        return {owner for owners in found for owner in owners if owner is not None}


def switch(
    catalog: Catalog,
    operator: Person,
    name: str,
    on: bool,
    exceptions: Collection[str],
    opened: Values,
) -> Switch:
    if all(plugin.name != name for plugin in catalog.registry.plugins):
        raise Missing(f"There is no plugin {name!r}.")
    wanted = Switch(on, tuple(sorted(set(exceptions))))
    with catalog.store.write() as session:
        hold_history(session, None)
        old = Switch.of(session.get(PluginSwitch, name))
        before, after = {"state": str(old)}, {"state": str(wanted)}
        changed_fields(opened, after, before, relies_on=["state"])
        session.merge(PluginSwitch(plugin=name, on=on, exceptions=list(wanted.exceptions)))
        record_change(session, None, operator, "plugin", name, before, after, "switched")
    return wanted


def settle(catalog: Catalog, operator: Person, name: str, keeper: str | None) -> None:
    """Give a contested name to one plugin, or with None to none of them."""
    claimants = {each for clash in clashes(catalog) if clash.name == name for each in clash.plugins}
    if not claimants:
        raise Missing(f"No two plugins claim the name {name!r}.")
    if keeper is not None and keeper not in claimants:
        raise BadInput(f"Choose {' or '.join(sorted(claimants))}.", field="plugin")
    with catalog.store.write() as session:
        hold_history(session, None)
        row = session.get(NameChoice, name)
        old = row.plugin if row else None
        if old == keeper:
            return
        if keeper is None:
            session.delete(row)
        else:
            session.merge(NameChoice(name=name, plugin=keeper))
        action = "settled" if keeper else "reopened"
        before, after = {"kept_by": old}, {"kept_by": keeper}
        record_change(session, None, operator, "clash", name, before, after, action)
