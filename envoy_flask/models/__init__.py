"""Envoy's tables, one module a subject, and the `Store` that opens sessions on them."""
