import json
from types import SimpleNamespace

import pytest

from envoy_flask import Tool
from envoy_flask.cli import commands
from tests.support.catalog import plugin, text_of
from tests.support.host import Site


@pytest.fixture
def operator(site):
    return site.signed_in("operator")


@pytest.fixture
def rival(site):
    """A plugin that also claims `find`, beside one that cannot load."""
    claimed = Tool.from_schema("find", "Find a contact.", {"type": "object"}, lambda ctx, args: 1)
    site.rt.registry.add("crm", plugin(claimed))
    site.rt.registry.add("empty", SimpleNamespace())
    return claimed


def switch(operator, scope, owners="", seen="on"):
    fields = {
        "plugin": "basics",
        "scope": scope,
        "owners": owners,
        "opened": json.dumps({"state": seen}),
    }
    return operator.post("/plugins/switch", data=fields)


@pytest.mark.parametrize(
    ("scope", "owners"), [("off", []), ("except", ["north"]), ("only", ["south"])]
)
def test_plugin_is_switched_off_for_all_owners_or_some(operator, make_site, scope, owners):
    catalog = make_site().rt.catalog

    def served():
        return [owner for owner in ("north", "south") if catalog.toolbox(owner, "basics").tools]

    assert served() == ["north", "south"]
    switch(operator, scope, "south")
    assert served() == owners


def test_refused_switch_keeps_the_form(operator):
    assert switch(operator, "only").status_code == 422
    switch(operator, "off")
    refused = switch(operator, "only", "west")
    assert refused.status_code == 409
    assert "Theirs: off" in refused.text
    assert "west</textarea>" in refused.text
    assert switch(operator, "only", "west", seen="off").status_code == 302


def test_clash_withholds_the_name_until_an_operator_settles_it(site, operator, admin, rival):
    def holder():
        return site.rt.catalog.inventory("north").tools.get("find")

    assert holder() is None
    assert "Several plugins claim this name" in admin.get("/toolsets/test").text
    assert (
        operator.post("/plugins/settle", data={"name": "find", "plugin": "basics"}).status_code
        == 422
    )
    operator.post("/plugins/settle", data={"name": "find", "plugin": "crm"})
    assert holder() is rival
    assert "settled the clash over" in text_of(operator.get("/plugins"))
    operator.post("/plugins/settle", data={"name": "find"})
    assert holder() is None


def test_page_and_command_list_plugins_with_their_faults_and_fixes(site, operator, rival):
    printed = site.app.test_cli_runner().invoke(commands, ["plugins"]).output
    for listing in (" ".join(printed.split()), text_of(operator.get("/plugins"))):
        for words in (
            "envoy-flask 0.",
            "current_time",
            "not loaded",
            "The plugin has no hooks.",
            "Point its entry point",
            "each register the tool 'find'",
            "Choose which plugin keeps the name",
        ):
            assert words in listing


def test_command_lists_plugins_before_there_is_a_database(tmp_path):
    site = Site(f"sqlite:///{tmp_path}/new.db", {"ENVOY_PLUGINS": "basics"})
    result = site.app.test_cli_runner().invoke(commands, ["plugins"])
    site.close()
    assert (result.exit_code, "current_time" in result.stdout) == (0, True)
    assert "upgrade" in result.stderr
