"""What makes a change to the ledger show. `audit/seal_check.py` checks it."""
