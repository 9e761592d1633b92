"""What an operator sets for the whole installation."""

from envoy_flask.blueprints.operating import installation, plugins, prices, providers, webhooks

BLUEPRINTS = [installation.bp, plugins.bp, prices.bp, providers.bp, webhooks.bp]
