"""The JSON API for rating a reply, and for admins to read ratings."""

from dataclasses import asdict
from typing import Any, Literal

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask.audit import review
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.chats import ratings
from envoy_flask.db.tables.feedback import Feedback, SharedMessage

bp = Blueprint("api_feedback", __name__, url_prefix="/api")


class RatedCallJson(BaseModel):
    id: str
    tool: str
    arguments: dict[str, Any]
    status: str = Field(description="As it stood when the rating was given.")
    result: Any
    is_edited: bool


class RatedMessageJson(BaseModel):
    role: str
    text: str
    context: str
    files: list[str] = Field(description="Only their names.")
    calls: list[RatedCallJson]
    error: str | None


class PromptVersionJson(BaseModel):
    name: str
    version: int


class FeedbackJson(BaseModel):
    id: str
    at: str
    user: str
    rating: Literal["up", "down"]
    note: str
    chat: str
    turn: int
    assistant: str | None
    model: str
    toolset: str | None
    prompts: list[PromptVersionJson]
    messages: list[RatedMessageJson] = Field(description="The rated turn, with secrets masked.")


class WholeFeedbackJson(FeedbackJson):
    instructions: str
    earlier: list[RatedMessageJson] = Field(description="The turns before the rated one.")


class FeedbackListJson(BaseModel):
    feedback: list[FeedbackJson]
    next: str | None = Field(description="Send it as `before` for the following page.")


@bp.put("/chats/<chat_id>/turns/<int:turn>/feedback")
@typed()
def rate(chat_id: str, turn: int, body: ratings.Rating) -> WholeFeedbackJson:
    """Rate a reply. This lets admins read the chat up to that turn, as the answer shows it."""
    return _whole(ratings.rate(rt.chats, person(), chat_id, turn, body))


@bp.delete("/chats/<chat_id>/turns/<int:turn>/feedback")
@typed(204)
def take_back(chat_id: str, turn: int) -> str:
    """Take back a turn's ratings, those of its discarded answers included."""
    ratings.take_back(rt.chats, person(), chat_id, turn)
    return ""


@bp.get("/feedback")
@admins
@typed()
def index(query: review.RatingFilter) -> FeedbackListJson:
    """List ratings, newest first, each with its turn."""
    with rt.store.read() as session:
        page = review.ratings(session, person().owner, query)
        versions = review.versions_in(session, page.rows)
    listed = [FeedbackJson(**_fields(row, versions)) for row in page.rows]
    return FeedbackListJson(feedback=listed, next=page.next)


@bp.get("/feedback/<feedback_id>")
@admins
@typed()
def show(feedback_id: str) -> WholeFeedbackJson:
    """Read a rating with all that it shares."""
    return _whole(feedback_id)


def _whole(feedback_id: str) -> WholeFeedbackJson:
    with rt.store.read() as session:
        row = review.rating(session, person().owner, feedback_id)
        versions = review.versions_in(session, [row])
    return WholeFeedbackJson(
        **_fields(row, versions),
        instructions=row.earlier.instructions,
        earlier=list(map(_message, row.earlier.messages)),
    )


def _fields(row: Feedback, versions: dict[int, review.Version]) -> dict[str, Any]:
    as_stored = ("id", "rating", "note", "turn", "assistant", "model", "toolset")
    used = (versions[each] for each in row.prompt_version_ids)
    return {name: getattr(row, name) for name in as_stored} | {
        "at": row.at.isoformat(),
        "user": row.user_name,
        "chat": row.chat_id,
        "prompts": [PromptVersionJson(name=name, version=number) for name, number in used],
        "messages": list(map(_message, row.rated.messages)),
    }


def _message(message: SharedMessage) -> RatedMessageJson:
    return RatedMessageJson.model_validate(asdict(message))
