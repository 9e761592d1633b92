"""Load tests. Each runs on loopback, against processes that it starts itself."""
