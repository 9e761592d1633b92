"""What an operator sets for the whole installation."""

from envoy_flask.blueprints.operating import plugins, prices, providers, webhooks

BLUEPRINTS = [plugins.bp, prices.bp, providers.bp, webhooks.bp]
