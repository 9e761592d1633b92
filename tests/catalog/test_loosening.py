from envoy_flask.cli import commands

STRICT = """
[toolsets.desk]
tools = ["find"]
roles = ["support"]

[toolsets.staff]
tools = ["find"]
roles = ["support"]

[toolsets.wide]
tools = ["find", "note"]

[rules.find]
consent = "always"
approver = "finance"
roles = ["support"]
untrusted = true
sends = true

[rules.note]
approver = "finance"

[assistants.desk]
name = "Desk"
toolset = "staff"
roles = ["support"]
max_steps = 3

[automations.daily]
assistant = "desk"
message = "Go"
paused = true
"""
LOOSE = """
[toolsets.desk]
tools = ["find", "refund"]
roles = ["support", "finance"]

[toolsets.wide]
tools = ["find", "note"]

[rules.find]
approver = "support"

[assistants.desk]
name = "Desk"
toolset = "wide"
public = true
daily_tokens = "unlimited"

[automations.daily]
assistant = "desk"
message = "Go"
share = ["support"]
"""


def loosened(site, file, *options):
    arguments = ["import", "-", "--owner", "north", "--as", "admin", *options]
    result = site.app.test_cli_runner().invoke(commands, arguments, input=file)
    assert result.exit_code == 0, result.output
    lines = result.stdout.splitlines()
    return [line.removeprefix("loosens ") for line in lines if line.startswith("loosens ")]


def test_import_and_its_check_name_each_thing_that_they_loosen(site):
    assert loosened(site, STRICT) == []
    expected = [
        "toolset desk: now also for finance",
        "toolset desk: gains refund",
        "rule find: no longer always asks",
        "rule find: no longer needs the approval of finance",
        "rule find: no longer only for support",
        "rule find: no longer marks the chat",
        "rule find: no longer counts as sending data out",
        "assistant desk: no longer only for support",
        "assistant desk: now open to anonymous visitors",
        "assistant desk: visitors' daily tokens go from 200,000 to unlimited",
        "assistant desk: steps in a turn go from 3 to the installation's limit",
        "assistant desk: by its toolset, no longer only for support",
        "assistant desk: gains note",
        "automation daily: no longer paused",
        "automation daily: its runs are now shared with support",
        "rule note: no longer needs the approval of finance",
    ]
    assert loosened(site, LOOSE, "--prune", "--check") == expected
    assert loosened(site, LOOSE, "--prune") == expected
    assert loosened(site, STRICT) == ["rule find: no longer needs the approval of support"]
