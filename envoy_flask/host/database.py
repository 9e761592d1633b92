"""The host's database: its Flask-SQLAlchemy, or only a URL for Envoy's own tables."""

from dataclasses import dataclass
from typing import Any, Self

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import Engine, MetaData, create_engine
from sqlalchemy.orm import scoped_session, sessionmaker

from envoy_flask.config import Settings
from envoy_flask.errors import SetupError


@dataclass(frozen=True)
class HostDatabase:
    engine: Engine
    """The host's engine, whose settings Envoy copies for its own."""
    session: scoped_session[Any]
    """The one that the host's code uses. Without Flask-SQLAlchemy, nothing ever does."""
    metadata: MetaData

    @classmethod
    def of(cls, app: Flask, db: SQLAlchemy | None, url: str | None) -> Self:
        db = (db or app.extensions["sqlalchemy"]) if "sqlalchemy" in app.extensions else None
        if url:
            checked = Settings.load({"ENVOY_DATABASE_URL": url}).database_url or url
            engine = create_engine(checked)
        elif db:
            with app.app_context():
                engine = db.engine
        else:
            raise SetupError(
                "Envoy needs a database. Call Flask-SQLAlchemy's db.init_app(app) first, "
                "or give Envoy database_url=."
            )
        if db:
            return cls(engine, db.session, db.metadata)
        return cls(engine, scoped_session(sessionmaker()), MetaData())
