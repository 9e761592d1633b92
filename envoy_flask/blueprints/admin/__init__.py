"""What an admin configures and oversees for one owner."""

from envoy_flask.blueprints.admin import (
    assistants,
    automations,
    budgets,
    changes,
    ledger,
    overview,
    preferences,
    prompts,
    toolsets,
)

BLUEPRINTS = [
    assistants.bp,
    automations.bp,
    budgets.bp,
    changes.bp,
    ledger.bp,
    overview.bp,
    preferences.bp,
    prompts.bp,
    toolsets.bp,
]
