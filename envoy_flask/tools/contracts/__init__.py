"""What a tool takes and gives: reading, validating and describing its arguments."""
