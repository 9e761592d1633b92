"""The OAuth server through which an agent connects to a toolset by its address alone."""
