"""Why an assistant or a chat has fewer tools than it was set up with, in words."""

from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.reading import Catalog
from envoy_flask.catalog.toolbox import Toolsets
from envoy_flask.person import Person


def of_assistant(catalog: Catalog, now: Configuration, key: str) -> list[str]:
    """For admins."""
    assistant, found = now.assistants[key], []
    if not (toolset := assistant.toolset):
        return []
    if missing := now.all_toolsets.missing(toolset):
        lost = "Its toolset is" if toolset in missing else "Some of its tools are"
        found.append(f"{lost} missing. {_cause(catalog, now.owner, missing)}")
    roles = now.all_toolsets.roles(toolset)
    is_as_narrow = assistant.roles and roles.issuperset(assistant.roles) and not assistant.public
    if roles and not is_as_narrow:
        found.append(f"Its toolset is limited to {_named(roles)}, so others cannot use its tools.")
    return found


def in_chat(catalog: Catalog, person: Person, toolset: str | None) -> str | None:
    """For the person who chats. A visitor learns nothing of the setup."""
    if not toolset:
        return None
    toolsets = Toolsets(
        catalog.inventory(person.owner), catalog.store.config(person.owner).toolsets
    )
    roles, missing = toolsets.roles(toolset), toolsets.missing(toolset)
    if roles and roles.isdisjoint(person.roles):
        lost, cause = "its tools", f"They are limited to {_named(roles)}."
    elif missing:
        lost = "some of its tools" if toolsets.toolbox(toolset, {}).tools else "its tools"
        cause = _cause(catalog, person.owner, missing)
    else:
        return None
    notice = f"This chat cannot use {lost} at the moment."
    return notice if person.is_visitor else f"{notice} {cause}"


def _cause(catalog: Catalog, owner: str, missing: set[str]) -> str:
    disabled = catalog.disabled_plugins(owner)
    causes = [
        f"The plugin {plugin.name} is switched off."
        for plugin in catalog.registry.known
        if plugin.name in disabled
        and missing & {*(tool.name for tool in plugin.tools), *(it.key for it in plugin.toolsets)}
    ]
    # A plugin that has been off since the start was never asked what it offers.
    return " ".join(causes) or "A plugin is off or not ready, or no longer offers what is needed."


def _named(roles: frozenset[str]) -> str:
    return f"the role {' or '.join(sorted(roles))}"
