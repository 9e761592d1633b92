"""What an admin configures and oversees for one owner."""
