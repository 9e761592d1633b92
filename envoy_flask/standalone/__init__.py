"""What the standalone app brings as a host: accounts, their pages, and a place for its data."""
