"""The ledger's seal: a chain of links, and its signed end. `db/seal` writes them."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, WideInteger


class Link(Base):
    __tablename__ = "envoy_seal_link"

    position: Mapped[int] = mapped_column(WideInteger, primary_key=True, autoincrement=False)
    at: Mapped[datetime]
    kind: Mapped[str]
    """Of an entry: `sealed`, `late`, `forgotten` or `removed`. Otherwise `begun` or `rekeyed`."""
    entry_id: Mapped[int | None] = mapped_column(WideInteger, index=True)
    nonce: Mapped[str | None]
    """From the entry's proof. A second link with the same one is of a copy."""
    found: Mapped[str | None]
    """For an erasure: the entry's digest just before, which has to match its previous link."""
    digest: Mapped[str | None]
    salt: Mapped[str | None]
    """Dropped by an erasure, so that nobody can try guesses against the digest."""
    chain: Mapped[str]
    """A hash of the previous link's, and of this link without its salt."""


class SignedNote(Base):
    __tablename__ = "envoy_seal_note"

    name: Mapped[str] = mapped_column(primary_key=True)
    """`tip` for the chain's end, and `check` for the last check's result."""
    body: Mapped[str]
    signature: Mapped[str]
