"""Making, listing and revoking API tokens: a person's own, and for an admin anyone's."""

from collections.abc import Sequence
from datetime import timedelta

from pydantic import Field
from sqlalchemy import delete, or_, select

from envoy_flask.catalog.reading import Catalog
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.token import Token, issue_token
from envoy_flask.errors import BadInput, Missing
from envoy_flask.forms import Form
from envoy_flask.host.people import People
from envoy_flask.person import Person

LONGEST_LABEL = 100


class NewToken(Form):
    label: str = ""
    days: int | None = Field(default=None, ge=1, le=3650)
    agent: bool = False
    trusted: bool = False


def create(catalog: Catalog, holder: Person, new: NewToken, toolsets: Sequence[str]) -> str:
    if not 0 < len(new.label) <= LONGEST_LABEL:
        problem = f"Say what the token is for, in at most {LONGEST_LABEL} characters."
        raise BadInput(problem, field="label")
    if new.agent and not toolsets:
        raise BadInput("An agent's token needs at least one toolset.", field="toolsets")
    if not new.agent and (toolsets or new.trusted):
        problem = "Only an agent's token is bound to toolsets, or trusted. Make it one."
        raise BadInput(problem, field="toolsets")
    for key in toolsets:
        catalog.plan_calls(holder, key)
    with catalog.store.write() as session:
        return issue_token(
            session,
            holder.id,
            new.label,
            owner=holder.owner,
            expires_at=utc_now() + timedelta(new.days) if new.days else None,
            toolsets=sorted(set(toolsets)) if new.agent else None,
            trusted=new.trusted,
        )


def visible_to(catalog: Catalog, people: People, person: Person) -> list[tuple[Token, str]]:
    """Newest first, each with its holder's name."""
    names = {person.id: person.name}
    theirs = Token.user_id == person.id
    if person.is_admin:
        names |= {each.id: each.name for each in people.of(person.owner)}
        theirs = or_(Token.user_id.in_(names), Token.owner == person.owner)
    with catalog.store.read() as session:
        found = session.scalars(select(Token).where(theirs).order_by(Token.created_at.desc()))
        return [(token, names.get(token.user_id, token.user_id)) for token in found]


def find(catalog: Catalog, people: People, person: Person, token_id: str) -> tuple[Token, str]:
    for token, name in visible_to(catalog, people, person):
        if token.id == token_id:
            return token, name
    raise Missing("There is no such token. It may have been revoked already.")


def revoke(catalog: Catalog, token: Token) -> None:
    with catalog.store.write() as session:
        session.execute(delete(Token).where(Token.id == token.id))
