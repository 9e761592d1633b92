"""What an operator sets for the whole installation."""
