"""A conversation: its commands, its turns, and the step that asks the model."""
