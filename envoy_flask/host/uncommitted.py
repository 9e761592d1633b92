"""Noticing that a tool changed the host's `db.session` and forgot to commit.

The changes are dropped, as after a view. A bare `ok` would say that they were made.
"""

from sqlalchemy import event
from sqlalchemy.orm import ORMExecuteState, Session, SessionTransaction

WARNING = "The tool did not commit its changes to the database, so they were not saved."


class Uncommitted:
    """True while the session holds changes. SQL that is written as text is not looked into."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._has_written = False
        event.listen(session, "after_flush", self._on_flush)
        event.listen(session, "do_orm_execute", self._on_execute)
        event.listen(session, "after_transaction_end", self._on_end)

    def __bool__(self) -> bool:
        session = self._session
        unflushed = session.new or session.deleted or any(map(session.is_modified, session.dirty))
        return bool(self._has_written or unflushed)

    def _on_flush(self, *_: object) -> None:
        self._has_written = True

    def _on_execute(self, state: ORMExecuteState) -> None:
        self._has_written |= state.is_insert or state.is_update or state.is_delete

    def _on_end(self, _: Session, transaction: SessionTransaction) -> None:
        if transaction.parent is None:
            self._has_written = False
