"""Each process's copy of the configuration follows every edit, however that was written."""

from contextlib import suppress

import pytest
from sqlalchemy import create_engine, delete, event, update

from envoy_flask.db import owner_config
from envoy_flask.db.store import Store
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.budget import Budget, ToolLimit
from envoy_flask.db.tables.plugin import NameChoice, PluginSwitch
from envoy_flask.db.tables.preference import Preferences
from envoy_flask.db.tables.toolset import SavedToolset, ToolRule
from envoy_flask.db.tables.webhook import Webhook
from envoy_flask.db.transactions import Superseded

pytestmark = pytest.mark.both_databases


@pytest.fixture
def elsewhere(site):
    """The store of another process."""
    store = Store(create_engine(site.rt.store.engine.url))
    yield store
    store.engine.dispose()


def test_every_part_follows_another_process(site, elsewhere):
    def part(name, owner="north"):
        config = site.rt.store.config(owner)
        parts = {"settings": config.preferences.assistants_only, "limits": config.rules}
        return (vars(config) | parts)[name]

    rows = {
        "disabled_plugins": PluginSwitch(plugin="shop", on=True, exceptions=["north"]),
        "toolsets": SavedToolset(owner="north", key="desk"),
        "rules": ToolRule(owner="north", key="refund"),
        "assistants": Assistant(owner="north", key="help", name="Help"),
        "settings": Preferences(owner="north", assistants_only=True),
        "limits": ToolLimit(owner="north", tool="refund", calls_per_hour=1),
        "has_budgets": Budget(owner="north", subject="each"),
        "has_webhooks": Webhook(owner="north", url="", topic="calls", sealed_secret=""),
        "name_choices": NameChoice(name="refund", plugin="shop"),
    }
    for name, row in rows.items():
        assert not part(name), name
        with elsewhere.write() as session:
            session.add(row)
        assert part(name), name
        assert bool(part(name, "south")) == (name == "name_choices"), name
        with elsewhere.write() as session:
            session.execute(delete(type(row)))
        assert not part(name), name


def test_it_is_kept_until_an_edit_is_committed(site):
    store, before = site.rt.store, site.rt.store.config("north")
    with suppress(Superseded), store.write() as session:
        session.add(ToolRule(owner="north", key="refund"))
        session.flush()
        assert "refund" in store.configs.current(session.connection(), "north").rules
        raise Superseded
    site.api().new_chat()
    assert site.rt.store.config("north") is before


def test_edit_that_lands_during_a_load_is_seen_whole(site, elsewhere):
    def edit_once(_connection, _cursor, statement, *_):
        if "FROM envoy_tool_rule" in statement and not edits:
            edits.append(statement)
            with elsewhere.write() as session:
                session.connection().execute(update(SavedToolset.__table__).values(tools=[]))
                session.connection().execute(delete(ToolRule.__table__))

    edits = []
    with elsewhere.write() as session:
        session.add(SavedToolset(owner="north", key="desk", tools=["refund"]))
        session.add(ToolRule(owner="north", key="refund", consent="always"))
    event.listen(site.rt.store.engine, "before_cursor_execute", edit_once)
    config = site.rt.store.config("north")
    assert (config.toolsets["desk"].tools, config.rules) == ([], {})


def test_owner_who_was_idle_longest_is_dropped(site, monkeypatch):
    monkeypatch.setattr(owner_config, "MAX_OWNERS", 2)
    config = site.rt.store.config
    north, south = config("north"), config("south")
    config("north")
    config("west")
    assert config("north") is north
    assert config("south") is not south
