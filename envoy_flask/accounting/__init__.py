"""What was spent and done: prices, usage, budgets, reading the ledger, and webhooks."""
