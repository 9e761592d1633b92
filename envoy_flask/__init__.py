"""Let a language model act inside a Flask application, and stay in control of it."""
