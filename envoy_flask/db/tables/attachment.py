"""Files that came with a person's message or a call's result."""

from typing import Self

from sqlalchemy import ColumnElement, ForeignKey, delete, exists, select
from sqlalchemy.orm import Mapped, Session, column_property, mapped_column, relationship

from envoy_flask.db.tables.base import Base, new_id
from envoy_flask.providers.messages import Blob
from envoy_flask.tools.results import File

_ERASED_AT_ONCE = 500


class FileContent(Base):
    """The bytes of an attachment. Only the copies of its chat share them: equal uploads do not."""

    __tablename__ = "envoy_file_content"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    data: Mapped[bytes]
    text: Mapped[bytes | None]
    """Of an office file: what a model gets in its place, in UTF-8."""


class Attachment(Base):
    __tablename__ = "envoy_attachment"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    chat_id: Mapped[str | None] = mapped_column(ForeignKey("envoy_chat.id"), index=True)
    message_id: Mapped[int | None] = mapped_column(ForeignKey("envoy_message.id"), index=True)
    call_id: Mapped[str | None] = mapped_column(ForeignKey("envoy_call.id"), index=True)
    content_id: Mapped[str] = mapped_column(ForeignKey(FileContent.id), index=True)
    position: Mapped[int]
    name: Mapped[str]
    media_type: Mapped[str]
    size: Mapped[int]
    text_size: Mapped[int | None]
    left_out: Mapped[str | None]
    """What `text` lacks, such as "2 pictures"."""

    content: Mapped[FileContent] = relationship(lazy="raise")
    data: Mapped[bytes] = column_property(
        select(FileContent.data).where(FileContent.id == content_id).scalar_subquery(),
        deferred=True,
    )
    text: Mapped[bytes | None] = column_property(
        select(FileContent.text).where(FileContent.id == content_id).scalar_subquery(),
        deferred=True,
    )

    @classmethod
    def of(cls, file: Blob | File, position: int, **parents: str | int | None) -> Self:
        described = {"name": file.name, "media_type": file.media_type, "size": len(file.data)}
        row = cls(position=position, content=FileContent(data=file.data), **described, **parents)
        if isinstance(file, Blob) and file.text is not None:
            row.content.text = text = file.text.encode(errors="replace")
            row.text_size, row.left_out = len(text), file.left_out
        return row

    @property
    def has_text(self) -> bool:
        return self.text_size is not None


def erase_attachments(session: Session, which: ColumnElement[bool]) -> None:
    """Their bytes go too, unless another chat holds them.

    A copy that is under way has its source's lock, so the source holds the bytes until it commits.
    """
    session.flush()
    connection = session.connection()
    erased = delete(Attachment).where(which).returning(Attachment.content_id)
    ids = sorted(connection.scalars(erased))
    is_held = exists().where(Attachment.content_id == FileContent.id)
    for start in range(0, len(ids), _ERASED_AT_ONCE):
        these = FileContent.id.in_(ids[start : start + _ERASED_AT_ONCE])
        # The last two holders take turns, or each would leave the bytes to the other.
        in_order = select(FileContent.id).where(these).order_by(FileContent.id)
        connection.execute(in_order.with_for_update(key_share=True)).all()
        connection.execute(delete(FileContent).where(these, ~is_held))
