"""The providers and models on offer, and an operator's changes to them."""
