"""Files that came with a person's message or a call's result."""

from typing import Self

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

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
    """Of a Word or Excel file: what a model gets in its place, in UTF-8."""

    @classmethod
    def of(cls, file: Blob | File, position: int, **parents: str | int | None) -> Self:
        described = {"name": file.name, "media_type": file.media_type, "size": len(file.data)}
        text = (
            file.text.encode(errors="replace")
            if isinstance(file, Blob) and file.text is not None
            else None
        )
        return cls(position=position, data=file.data, text=text, **described, **parents)
