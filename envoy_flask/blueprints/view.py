"""`envoy`, and the few other variables that every template of Envoy's gets."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from flask import current_app, request, session, url_for

from envoy_flask.blueprints import csrf
from envoy_flask.blueprints.access import access_of
from envoy_flask.blueprints.current import person, person_or_none, rt
from envoy_flask.blueprints.sidebar import Sidebar
from envoy_flask.blueprints.static import static_url
from envoy_flask.calls import credentials
from envoy_flask.catalog.diffs import differences, rule_differences
from envoy_flask.live import display
from envoy_flask.person import without_settings

NOTICES_KEY = "envoy_notices"

# By each section's title and icon. A link shows if it is mounted and the person may open it.
_NAVIGATION = {
    ("Build", "toolset"): [
        ("Assistants", "envoy.assistants.index"),
        ("Prompts", "envoy.prompts.index"),
        ("Toolsets", "envoy.toolsets.index"),
        ("Rules", "envoy.rules.index"),
        ("Automations", "envoy.automations.index"),
        ("Cases", "envoy.cases.index"),
        ("History", "envoy.changes.index"),
    ],
    ("Oversee", "chart"): [
        ("Overview", "envoy.overview.index"),
        ("Ledger", "envoy.ledger.index"),
        ("Review", "envoy.review.index"),
        ("Budgets", "envoy.budgets.index"),
        ("Pause", "envoy.pause.index"),
        ("Settings", "envoy.preferences.index"),
        ("Users", "accounts.users.index"),
    ],
    ("Operate", "settings"): [
        ("Providers", "envoy.providers.index"),
        ("Prices", "envoy.prices.index"),
        ("Plugins", "envoy.plugins.index"),
        ("Webhooks", "envoy.webhooks.index"),
        ("Changes", "envoy.installation.changes"),
    ],
    ("Account", "user"): [
        ("Notifications", "envoy.notifications.index"),
        ("Connections", "envoy.connections.index"),
        ("API tokens", "envoy.tokens.index"),
        ("Password", "accounts.password.index"),
    ],
}
# Pages that are listed only where their feature is set up.
_IN_USE: dict[str, Callable[[], object]] = {
    "accounts.password.index": lambda: rt.settings.password_sign_in and person().user.password_hash,
    "envoy.notifications.index": lambda: rt.settings.smtp_url,
    "envoy.connections.index": lambda: credentials.declared_in(rt.registry.inventory()),
}


@dataclass(frozen=True)
class NavigationLink:
    label: str
    url: str
    current: bool


@dataclass(frozen=True)
class Section:
    title: str
    icon: str
    links: list[NavigationLink]


def notify(text: str, category: str = "success") -> None:
    """Show `text` on Envoy's next page. Flask's `flash` would show it on the host's too."""
    session[NOTICES_KEY] = [*session.get(NOTICES_KEY, [])[-2:], (category, text[:500])]


def template_context() -> dict[str, object]:
    return {
        "envoy": View(),
        "display": display,
        "differences": differences,
        "rule_differences": rule_differences,
    }


class View:
    def __init__(self) -> None:
        self.person = person_or_none()
        self.standalone, self.url_prefix = rt.standalone, rt.url_prefix
        self.name = rt.host.name
        self.home_url, self.sign_out_url = rt.host.home_url, rt.host.sign_out_url
        self.sidebar = Sidebar()
        self.public_url, self.static = public_url, static_url

    @property
    def csrf_token(self) -> str:
        return csrf.csrf_token()

    @property
    def form_key(self) -> str:
        return secrets.token_urlsafe(16)

    def worded(self, message: str) -> str:
        return self.person.worded(message) if self.person else without_settings(message)

    @cached_property
    def notices(self) -> list[tuple[str, str]]:
        return list(session.pop(NOTICES_KEY)) if NOTICES_KEY in session else []

    @cached_property
    def navigation(self) -> list[Section]:
        sections = [
            Section(title, icon, [_link(*entry) for entry in entries if self._lists(entry[1])])
            for (title, icon), entries in _NAVIGATION.items()
        ]
        return [section for section in sections if section.links]

    def _lists(self, endpoint: str) -> bool:
        is_in_use = _IN_USE.get(endpoint)
        return self.may_open(endpoint) and (is_in_use is None or bool(is_in_use()))

    def may_open(self, endpoint: str) -> bool:
        view = current_app.view_functions.get(endpoint)
        if view is None or self.person is None or self.person.is_visitor:
            return False
        roles = access_of(view).roles
        return not roles or not self.person.roles.isdisjoint(roles)


def public_url(path: str) -> str:
    """A whole address, for someone to copy."""
    return (rt.settings.public_url or request.url_root.rstrip("/") + rt.url_prefix) + path


def _link(label: str, endpoint: str) -> NavigationLink:
    return NavigationLink(
        label, url_for(endpoint), endpoint.rpartition(".")[0] == request.blueprint
    )
