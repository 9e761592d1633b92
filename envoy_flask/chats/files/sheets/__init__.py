"""Spreadsheets as the text that a model gets. The readers need the `files` extra."""
