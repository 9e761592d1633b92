"""What is spent: prices, charges, caps and rate limits."""
