import subprocess
import sys

from envoy_flask.cli import SUMMARIES, commands


def test_help_has_a_line_for_each_command():
    assert list(SUMMARIES) == commands.list_commands(None)


def test_help_does_not_load_the_database_layer():
    program = "from envoy_flask.app import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Check the installation." in ran.stdout
    assert "envoy_flask.cli" in ran.stderr
    assert "sqlalchemy" not in ran.stderr
