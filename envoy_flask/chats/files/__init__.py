"""The files that a message carries: checking them, and making them fit for a model."""
