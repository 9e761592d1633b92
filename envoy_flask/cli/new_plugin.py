"""`new-plugin`: write a plugin package from the templates in `scaffold/`."""

import keyword
import re
import sys
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from string import Template

import click

from envoy_flask.hookspecs import PROJECT
from envoy_flask.plugins.registry import HOST
from envoy_flask.plugins.settings import setting_name

SCAFFOLD = Path(__file__).parent / "scaffold"
FILES = {
    "pyproject.toml": "pyproject.toml.tmpl",
    "README.md": "README.md.tmpl",
    "{module}/__init__.py": "plugin.py.tmpl",
    "tests/conftest.py": "conftest.py.tmpl",
    "tests/test_tools.py": "test_tools.py.tmpl",
}
# Short enough to leave room for a tool's own name after it.
NAME = re.compile(r"(?=.{1,40}$)[a-z][a-z0-9]*([-_][a-z0-9]+)*")


@click.command("new-plugin")
@click.argument("name")
def command(name: str) -> None:
    """Write a plugin package, with tests, into the new folder NAME."""
    if not NAME.fullmatch(name):
        raise click.ClickException(
            f"{name!r} cannot name a package. Use up to 40 lower-case letters, digits and "
            "hyphens, starting with a letter, as in acme-refunds."
        )
    folder, module = Path(name), name.replace("-", "_")
    plugin = module.removeprefix("envoy_flask_")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise click.ClickException(f"{name} exists already. Choose another name, or move it away.")
    if _is_taken(module, plugin):
        raise click.ClickException(
            f"Python or an installed package uses the name {name!r}. Try acme-{name}."
        )
    words = {"distribution": name, "module": module, "plugin": plugin}
    try:
        for path, source in FILES.items():
            template = Template((SCAFFOLD / source).read_text(encoding="utf-8"))
            target = folder / path.format(module=module)
            target.parent.mkdir(parents=True, exist_ok=True)
            text = template.substitute(words, setting_prefix=setting_name(plugin, ""))
            target.write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.ClickException(f"Cannot write {error.filename}: {error.strerror}.") from None
    click.echo(
        f"Wrote {name}. Its tools are in {folder / module / '__init__.py'}. Next:\n\n"
        f'  pip install -e "./{name}[test]"\n'
        f"  pytest {name}"
    )


def _is_taken(module: str, plugin: str) -> bool:
    plugins = {HOST, "testing", *entry_points(group=PROJECT).names}
    if (
        plugin in plugins
        or keyword.iskeyword(module)
        or module in {"tests", *sys.stdlib_module_names}
    ):
        return True
    # An empty folder of that name counts as a namespace package, which has no origin.
    spec = find_spec(module)
    return spec is not None and spec.origin is not None
