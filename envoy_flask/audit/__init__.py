"""The record: reading the ledger, webhooks, retention and forgetting."""
