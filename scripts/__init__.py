"""What the Makefile runs from a checkout. None of it is installed."""
