"""Looking after an installation: its health, its metrics and its keys."""
