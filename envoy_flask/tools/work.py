"""What running a tool has to know of the database that the tool may change."""

from contextlib import AbstractContextManager, nullcontext


class Work:
    """One call's database changes. This base does nothing; see `host/work.py`."""

    has_committed = False
    """A commit was sent, so something may have been done."""

    def watching(self) -> AbstractContextManager[None]:
        """Entered around the tool's body."""
        return nullcontext()

    def has_changes(self) -> bool:
        return False

    def flush(self) -> None:
        pass

    def commit(self) -> None:
        pass

    def roll_back(self) -> None:
        pass
