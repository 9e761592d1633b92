"""Keeping open pages up to date. The database is the truth; everything here is a hint."""
