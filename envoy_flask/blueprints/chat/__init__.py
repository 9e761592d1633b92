"""Chatting: on Envoy's own pages, in the side panel, and as a visitor."""

from envoy_flask.blueprints.chat import (
    cards,
    chat_list,
    chat_menu,
    chats,
    files,
    panel,
    public,
    shared,
    socket,
)

BLUEPRINTS = [
    cards.bp,
    chat_list.bp,
    chat_menu.bp,
    chats.bp,
    files.bp,
    panel.bp,
    public.bp,
    shared.bp,
    socket.bp,
]
