"""What runs inside the servers that are measured."""
