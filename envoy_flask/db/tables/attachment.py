"""Files that came with a person's message or a call's result."""

from typing import Self

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, column_property, mapped_column

from envoy_flask.db.tables.base import Base, new_id
from envoy_flask.providers.messages import Blob
from envoy_flask.tools.results import File


class Attachment(Base):
    __tablename__ = "envoy_attachment"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    chat_id: Mapped[str | None] = mapped_column(ForeignKey("envoy_chat.id"), index=True)
    message_id: Mapped[int | None] = mapped_column(ForeignKey("envoy_message.id"), index=True)
    call_id: Mapped[str | None] = mapped_column(ForeignKey("envoy_call.id"), index=True)
    position: Mapped[int]
    name: Mapped[str]
    media_type: Mapped[str]
    size: Mapped[int]
    data: Mapped[bytes] = mapped_column(deferred=True)
    text: Mapped[bytes | None] = mapped_column(deferred=True)
    """Of an office file: what a model gets in its place, in UTF-8."""
    has_text: Mapped[bool] = column_property(text.is_not(None))
    left_out: Mapped[str | None]
    """What `text` lacks, such as "2 pictures"."""

    @classmethod
    def of(cls, file: Blob | File, position: int, **parents: str | int | None) -> Self:
        described = {"name": file.name, "media_type": file.media_type, "size": len(file.data)}
        row = cls(position=position, data=file.data, **described, **parents)
        if isinstance(file, Blob) and file.text is not None:
            row.text, row.left_out = file.text.encode(errors="replace"), file.left_out
        return row
