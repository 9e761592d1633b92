"""The desk's own tables. Each row belongs to one company."""

from decimal import Decimal

from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import JSON, Select, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


db = SQLAlchemy(model_class=Base)


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]
    company: Mapped[str]
    roles: Mapped[list[str]] = mapped_column(JSON)

    # What Flask-Login asks of a user.
    is_active = is_authenticated = True
    is_anonymous = False

    def get_id(self) -> str:
        return str(self.id)


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    company: Mapped[str]
    customer: Mapped[str]
    item: Mapped[str]
    total_cents: Mapped[int]
    refunded_cents: Mapped[int] = mapped_column(default=0)

    @classmethod
    def of(cls, company: str) -> "Select[Order]":
        return select(cls).filter_by(company=company).order_by(cls.id)

    @property
    def total(self) -> Decimal:
        return Decimal(self.total_cents).scaleb(-2)

    @property
    def refunded(self) -> Decimal:
        return Decimal(self.refunded_cents).scaleb(-2)

    @property
    def status(self) -> str:
        if not self.refunded_cents:
            return "paid"
        return "refunded" if self.refunded_cents == self.total_cents else "partly refunded"


class Payment(Base):
    """One refund, under the id of the call that made it."""

    __tablename__ = "payments"

    call_id: Mapped[str] = mapped_column(primary_key=True)
    order_id: Mapped[int]
    cents: Mapped[int]


def load_user(user_id: str) -> User | None:
    return db.session.get(User, int(user_id)) if user_id.isdecimal() else None
