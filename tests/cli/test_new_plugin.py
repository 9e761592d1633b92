"""That the package installs and passes its tests is part of tests/docs/test_tutorial.py."""

import tomllib

import pytest
from click.testing import CliRunner

from envoy_flask.cli import commands


@pytest.fixture
def new_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: CliRunner().invoke(commands, ["new-plugin", name])


def test_package_is_written_with_its_entry_point(new_plugin, tmp_path):
    result = new_plugin("envoy-flask-acme-crm")
    assert "pip install -e" in result.output
    folder = tmp_path / "envoy-flask-acme-crm"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"envoy_flask": {"acme_crm": "envoy_flask_acme_crm"}}
    assert "ENVOY_ACME_CRM_MAX_NOTES" in (folder / "README.md").read_text()


@pytest.mark.parametrize("name", ["../up", "9lives", "a b", "Acme", "a-", "x" * 41, "a\n", ""])
def test_name_that_cannot_be_a_package_is_refused(new_plugin, tmp_path, name):
    result = new_plugin(name)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "as in acme-refunds" in result.output


@pytest.mark.parametrize("name", ["json", "class", "flask", "basics", "host", "envoy-flask"])
def test_name_that_is_in_use_is_refused(new_plugin, name):
    assert f"Try acme-{name}" in new_plugin(name).output


def test_existing_work_is_never_overwritten(new_plugin, tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/README.md").write_text("Mine")
    assert "exists already" in new_plugin("acme").output
    assert (tmp_path / "acme/README.md").read_text() == "Mine"
