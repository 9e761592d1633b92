import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import PromptDefinition
from envoy_flask.catalog.exchange import edits_from, to_toml
from envoy_flask.cli import commands
from tests.support.catalog import put

FILE = '''\
[assistants.desk]
name = "Café"
prompts = ["House style"]
toolset = "outer"
public = true
daily_tokens = "unlimited"

[prompts."House style"]
body = """
Be brief.
Say "merci" to 客.
"""

[toolsets.outer]
include = ["inner"]

[toolsets.inner]
tools = ["find"]

[rules.find]
approver = "finance"
'''


@pytest.fixture
def run(site):
    def invoke(*arguments, owner="north", file=None):
        owned = ["--owner", owner] if owner else []
        return site.app.test_cli_runner().invoke(commands, [*arguments, *owned], input=file)

    return invoke


def test_export_imports_elsewhere_and_again_changes_nothing(run, admin, tmp_path):
    assert run("import", "-", file=FILE).stdout.endswith("5 changes made.\n")
    assert run("import", "-", file=FILE).stdout == "0 changes made.\n"
    assert admin.get("/api/assistants/desk").json["daily_tokens"] is None
    path = tmp_path / "envoy.toml"
    run("export", str(path))
    assert 'body = """\nBe brief.\n' in path.read_text()
    run("import", str(path), owner="south")
    assert run("export", owner="south").stdout == path.read_text()


def test_file_with_any_fault_changes_nothing_and_names_each(run):
    faulty = FILE.replace('["find"]', '["fnd"]\ninclude = ["outer"]').replace('["House', '["Mouse')
    result = run("import", "-", file=faulty)
    assert result.exit_code == 1
    for fault in ("no tool 'fnd'", "outer → inner → outer", "no prompt 'Mouse style'"):
        assert fault in result.output
    assert "[" not in run("export").stdout


def test_malformed_files_are_refused_with_the_cause(run):
    for file, cause in [
        ("[prompts.a]\nbody = oops", "line 2"),
        ("[prompts.a]\nbody =\xa0'x'", "body =\\xa0"),
        ("", "empty"),
        ("[prompt.a]", "Did you mean 'prompts'?"),
        ("prompts = [1]", "[prompts.NAME]"),
        ("[prompts.a]\ntext = 'x'", "text: There is no such field"),
        ("[prompts.a]\nbody = 2026-01-01", "body: It must be a valid string"),
        ("[rules.refund]\nconsent = 'never'", "only tighten"),
        ("a = " + "[" * 5000, "nested"),
        (FILE.replace("客", "").encode("cp1252"), "Line 2 is neither UTF-8"),
    ]:
        result = run("import", "-", file=file)
        assert (result.exit_code, cause in result.output) == (1, True), result.output


def test_check_changes_nothing_and_prune_removes_the_rest(run, admin):
    put(admin, "prompts/old", body="Old")
    put(admin, "toolsets/old")
    assert "deleted toolset old" in run("import", "-", "--prune", "--check", file=FILE).stdout
    assert run("import", "-", "--prune", file="# Nothing").exit_code == 1
    run("import", "-", file=FILE)
    pruned = run("import", "-", "--prune", file=FILE).stdout
    assert pruned == "archived prompt old\ndeleted toolset old\n2 changes made.\n"


def test_role_that_nobody_holds_is_pointed_out(site, run):
    site.signed_in("treasurer").get("/")
    assert run("import", "-", file=FILE).stderr == ""
    assert "'Finance'" in run("import", "-", file=FILE.replace("finance", "Finance")).stderr


def test_owner_is_needed_only_where_there_are_several(run, make_site):
    assert "--owner" in run("export", owner=None).output
    single = make_site(owner=None).app.test_cli_runner()
    assert single.invoke(commands, ["export"]).exit_code == 0


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_file_reads_the_same_however_it_was_saved(encoding, mark, newline):
    saved = (mark + FILE.replace("\n", newline)).encode(encoding)
    assert edits_from(saved) == edits_from(FILE.encode())


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.sampled_from("a\"'\\\n\r\t\0\x1b\x7f \u2028\ufeff客")).filter(str.strip))
def test_any_text_survives_the_file(body):
    prompt = PromptDefinition(body=body)
    configuration = Configuration("north", 0, None, {"a.b c": prompt}, {}, {}, {}, {})
    [edit] = edits_from(to_toml(configuration).encode())
    assert (edit.name, edit.parse()) == ("a.b c", prompt)


def test_example_in_the_manual_imports(make_site):
    manual = (Path(__file__).parents[2] / "docs" / "configuring.md").read_text()
    example = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    runner = make_site(owner=None, config={"ENVOY_PLUGINS": "basics,shop"}).app.test_cli_runner()
    result = runner.invoke(commands, ["import", "-"], input=example)
    assert result.exit_code == 0, result.output


def test_file_that_only_limits_a_plugins_toolset_keeps_its_tools(run, admin):
    declared = admin.get("/api/toolsets/basics").json["resolved"]
    run("import", "-", file='[toolsets.basics]\nroles = ["finance"]')
    assert admin.get("/api/toolsets/basics").json["resolved"] == declared
    run("import", "-", file="[toolsets.basics]")
    assert admin.get("/api/toolsets/basics").json["roles"] == []
    put(admin, "toolsets/basics", tools=[], description="")
    assert run("import", "-", file=run("export").stdout).stdout == "0 changes made.\n"
