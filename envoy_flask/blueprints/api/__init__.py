"""The JSON API."""

from envoy_flask.blueprints.api import (
    automations,
    budgets,
    calls,
    catalog,
    chats,
    credentials,
    events,
    grants,
    ledger,
    openapi,
    preferences,
    sharing,
)

BLUEPRINTS = [
    automations.bp,
    budgets.bp,
    calls.bp,
    catalog.bp,
    chats.bp,
    credentials.bp,
    events.bp,
    grants.bp,
    ledger.bp,
    openapi.bp,
    preferences.bp,
    sharing.bp,
]
