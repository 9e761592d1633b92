"""`export` and `import`: an owner's prompts, toolsets, rules and assistants as TOML."""

from dataclasses import replace
from typing import BinaryIO

import click

from envoy_flask.catalog.configuration import load_configuration
from envoy_flask.catalog.doubts import doubts_about_tools
from envoy_flask.catalog.edits import Rejected
from envoy_flask.catalog.exchange import edits_from, removals, to_toml
from envoy_flask.catalog.loosening import loosenings
from envoy_flask.catalog.plugins import known_owners
from envoy_flask.catalog.saving import Author, parse_all, save
from envoy_flask.catalog.trial import draft_in, try_rule
from envoy_flask.cli import pass_runtime
from envoy_flask.db.tables.change import Change
from envoy_flask.errors import BadInput
from envoy_flask.person import SHARED_OWNER
from envoy_flask.runtime import Runtime
from envoy_flask.tools.rules import roles_named

owner_option = click.option("--owner", help="The tenant, in a host that has several.")


def chosen_owner(rt: Runtime, given: str | None) -> str:
    if rt.host.owner is None:
        if given not in (None, SHARED_OWNER):
            raise BadInput("Everyone shares one owner here. Leave --owner out.")
        return SHARED_OWNER
    known = known_owners(rt.catalog)
    if not given:
        examples = f", such as {', '.join(sorted(known)[:5])}" if known else ""
        raise BadInput(f"This application has several owners. Name one with --owner{examples}.")
    if given not in known and not rt.people.of(given):
        click.echo(f"Note: Envoy has not met the owner {given!r} before.", err=True)
    return given


@click.command("export")
@click.argument("file", type=click.File("wb", lazy=True, atomic=True), default="-")
@owner_option
@pass_runtime
def export(rt: Runtime, file: BinaryIO, owner: str | None) -> None:
    """Write the prompts, toolsets, rules, assistants and cases to FILE, or else print them."""
    text = to_toml(load_configuration(rt.catalog, chosen_owner(rt, owner)))
    file.write(text.encode())


@click.command("import")
@click.argument("file", type=click.File("rb"))
@owner_option
@click.option("--check", is_flag=True, help="Say what would change and loosen, and change nothing.")
@click.option(
    "--prune", is_flag=True, help="Remove what the file leaves out; archive such prompts."
)
@click.option("--as", "admin", metavar="USER", help="The admin as whom its automations run.")
@pass_runtime
def import_(
    rt: Runtime, file: BinaryIO, owner: str | None, check: bool, prune: bool, admin: str | None
) -> None:
    """Apply a FILE such as `export` writes: all of it, or none. Give - for standard input."""
    author = Author(chosen_owner(rt, owner), "An import")
    if admin:
        found = rt.host.load(admin)
        if found is None or not found.is_admin or found.owner != author.owner:
            raise BadInput(f"--as must name an admin of this owner, and {admin!r} is not one.")
        author = Author.of(found)
    edits = edits_from(file.read())
    if prune and not edits:
        raise BadInput("The file defines nothing, so --prune would remove everything.")
    before = load_configuration(rt.catalog, author.owner)
    if prune:
        edits += removals(before, edits)
    try:
        changes = save(rt.catalog, author, edits, dry_run=check)
    except Rejected as rejected:
        raise BadInput(f"Nothing was imported.\n{rejected.message}") from None
    for change in changes:
        click.echo(f"{change.action} {change.kind} {change.name}")
        if check and change.kind == "rule":
            for line in try_rule(rt.catalog, author.owner, change.name, draft_in(change)).lines:
                click.echo(f"  {line}")
    # Saving waits for plugins that were still listing their tools.
    before = replace(before, inventory=rt.catalog.inventory(author.owner))
    for words in loosenings(before, changes):
        click.echo(f"loosens {words}")
    for role in _unheld_roles(rt, author.owner, changes):
        click.echo(f"Note: nobody is known to hold the role {role!r}.", err=True)
    after = (
        before.with_changes(parse_all(edits)[0])
        if check
        else load_configuration(rt.catalog, author.owner)
    )
    for doubt in doubts_about_tools(after, changes):
        click.echo(f"Note: {doubt}", err=True)
    count = f"{len(changes)} change{'s' * (len(changes) != 1)}"
    click.echo(f"{count} would be made." if check else f"{count} made.")


def _unheld_roles(rt: Runtime, owner: str, changes: list[Change]) -> list[str]:
    """A role is any word, so a mistyped one can only be pointed out."""
    saved = [change.after for change in changes if change.after]
    named = {role for each in saved for role in each.get("roles", ())}
    named |= {role for each in saved for role in roles_named(each.get("approver"))}
    held = {role for person in rt.people.of(owner) for role in person.roles}
    return sorted(named - held)


COMMANDS = [export, import_]
