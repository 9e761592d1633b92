"""Chatting: on Envoy's own pages, in the side panel, and as a visitor."""
