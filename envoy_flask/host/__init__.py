"""The application that Envoy is mounted in: its callbacks, people, session and migrations."""
