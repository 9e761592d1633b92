"""All of a person's chats, a page at a time, and the search over them."""

from flask import Blueprint, render_template, request

from envoy_flask.blueprints.current import person, rt
from envoy_flask.chats.search import ChatPage, excerpts, list_chats, split_at_words
from envoy_flask.errors import BadInput

bp = Blueprint("chat_list", __name__)

PAGE_SIZE = 30


@bp.get("/chats")
def index() -> tuple[str, int]:
    search, before = request.args.get("q", "").strip(), request.args.get("before", "")
    page, passages, error = ChatPage([], None), {}, None
    try:
        with rt.store.read() as session:
            page = list_chats(session, person(), search, before, PAGE_SIZE)
            passages = excerpts(session, page.chats, search)
    except BadInput as refusal:
        if "q" not in refusal.fields:
            raise BadInput("That is not a page of your chats. Open the list afresh.") from None
        error = refusal.message
    html = render_template(
        "envoy/chat_list/index.html",
        page=page,
        passages=passages,
        search=search,
        before=before,
        error=error,
        split_at_words=split_at_words,
    )
    return html, 422 if error else 200
