"""Attachments and the files of results, for those who may see their chat."""

import io
import re

from flask import Blueprint, Response, request, send_file
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import undefer

from envoy_flask.blueprints.access import visitors_too
from envoy_flask.blueprints.current import person, rt
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import Missing
from envoy_flask.live.display import IMAGE_TYPES

bp = Blueprint("files", __name__)


@bp.get("/chats/<chat_id>/files/<file_id>")
@visitors_too
def download(chat_id: str, file_id: str) -> Response:
    mine = select(Chat.id).where(Chat.id == chat_id, Chat.of(person()))
    return send_attachment(Attachment.id == file_id, Attachment.chat_id.in_(mine))


def send_attachment(*conditions: ColumnElement[bool]) -> Response:
    """The file, or with `?text` what a model gets in its place."""
    as_text = "text" in request.args
    content = Attachment.text if as_text else Attachment.data
    with rt.store.read() as db:
        file = db.scalar(select(Attachment).where(*conditions).options(undefer(content)))
    if file is None or (as_text and not file.has_text):
        raise Missing("There is no such file in this chat.")

    response = Response(file.text, mimetype="text/plain") if as_text else _download(file)
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
    response.headers["Cache-Control"] = "private, no-cache"
    return response


def _download(file: Attachment) -> Response:
    # Anything else, such as SVG, HTML or JavaScript, could run with this site's rights.
    is_image = file.media_type in IMAGE_TYPES
    return send_file(
        io.BytesIO(file.data),
        mimetype=file.media_type if is_image else "application/octet-stream",
        as_attachment=not is_image,
        download_name=re.sub(r"[\x00-\x1f\x7f]", " ", file.name) or "file",
        etag=file.id,
    )
