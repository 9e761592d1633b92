"""Envoy's tables, one module a subject."""
