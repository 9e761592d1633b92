"""Keeping open pages up to date. Nothing here is durable: pages reload from the database."""
