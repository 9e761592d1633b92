"""The JSON API for sharing a chat, and for reading and copying one that is shared."""

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.api.chats import AcceptedJson, ChatsJson
from envoy_flask.blueprints.api.shapes import ChatJson, chat_json, chat_summary_json
from envoy_flask.blueprints.current import person, rt
from envoy_flask.chats import sharing

bp = Blueprint("api_sharing", __name__, url_prefix="/api")


class ReadersJson(BaseModel):
    readers: list[str] = Field(description="Each is `user:` and an id, or `role:` and a name.")


@bp.get("/chats/<chat_id>/readers")
@typed()
def readers(chat_id: str) -> ReadersJson:
    """List those with whom a chat is shared."""
    return _readers(chat_id)


@bp.put("/chats/<chat_id>/readers/<path:reader>")
@typed()
def share(chat_id: str, reader: str) -> ReadersJson:
    """Let `user:ID` or `role:NAME`, of the same owner, read a chat."""
    sharing.share(rt.chats, person(), chat_id, reader)
    return _readers(chat_id)


@bp.delete("/chats/<chat_id>/readers/<path:reader>")
@typed()
def unshare(chat_id: str, reader: str) -> ReadersJson:
    """Take that back. A copy that they have made stays theirs."""
    sharing.unshare(rt.chats, person(), chat_id, reader)
    return _readers(chat_id)


@bp.get("/shared")
@typed()
def index() -> ChatsJson:
    """List the latest chats that are shared with this user."""
    with rt.store.read() as session:
        chats = sharing.shared_with(session, person())
    return ChatsJson(chats=list(map(chat_summary_json, chats)), next=None)


@bp.get("/shared/<chat_id>")
@typed()
def show(chat_id: str) -> ChatJson:
    """Read a chat that is shared with this user."""
    with rt.store.read() as session:
        return chat_json(session, sharing.find(session, person(), chat_id))


@bp.post("/shared/<chat_id>/copy")
@typed(201)
def copy(chat_id: str) -> AcceptedJson:
    """Continue a shared chat as a copy of one's own. Nothing runs again."""
    return AcceptedJson(id=sharing.copy(rt.chats, person(), chat_id, "api"))


def _readers(chat_id: str) -> ReadersJson:
    return ReadersJson(readers=sharing.readers(rt.chats, person(), chat_id))
