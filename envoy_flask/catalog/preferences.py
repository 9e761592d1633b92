"""Saving an owner's settings."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field
from sqlalchemy import select, true
from sqlalchemy.orm import Session

from envoy_flask.catalog import agent_connections
from envoy_flask.catalog.agent_clients import checked_entry
from envoy_flask.catalog.schedules import checked_zone
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.preference import SWITCHES, Preferences, preferences_of
from envoy_flask.db.totals import changing_policy
from envoy_flask.errors import Conflict
from envoy_flask.forms import Form, amended
from envoy_flask.person import Person

_Days = Annotated[int, Field(ge=1, le=36_500)]
_Minutes = Annotated[int, Field(ge=1, le=366 * 24 * 60)]
_Clients = Annotated[
    list[Annotated[str, AfterValidator(checked_entry)]],
    Field(max_length=100),
    BeforeValidator(lambda given: given.split() if isinstance(given, str) else given),
]
_STORED_AS_GIVEN = (
    *SWITCHES,
    "agent_clients",
    "timezone",
    "chat_retention_days",
    "ledger_retention_days",
)


class OwnerSettings(Form):
    """All of an owner's settings."""

    approval_expiry_minutes: _Minutes | None = None
    assistants_only: bool = False
    two_people: bool = True
    untrusted_attachments: bool = True
    untrusted_web_search: bool = True
    agents_connect: bool = True
    agent_clients: _Clients = Field(default=[])
    timezone: Annotated[str, AfterValidator(checked_zone)] = "UTC"
    chat_retention_days: _Days | None = None
    ledger_retention_days: _Days | None = None
    revision: int | None = None
    """Send the one that you read, to be refused if anyone has saved since."""

    @classmethod
    def from_form(cls, form: Mapping[str, str], **context: Any) -> Self:
        """A browser sends nothing for a box that is not ticked."""
        switches = {name: form.get(name) or "off" for name in SWITCHES}
        return super().from_form({**dict(form.items()), **switches}, **context)


def settings_of(saved: Preferences) -> OwnerSettings:
    seconds = saved.approval_expiry_seconds
    return OwnerSettings.model_construct(
        approval_expiry_minutes=seconds and seconds // 60,
        **{name: getattr(saved, name) for name in _STORED_AS_GIVEN},
        revision=saved.revision,
    )


def losses(session: Session, owner: str, wanted: OwnerSettings) -> list[str]:
    """In words, what a changed retention would delete at once."""
    saved = preferences_of(session, owner)
    kinds = [
        ("chats", Chat.active_at, true(), "chat_retention_days"),
        (
            "calls with no chat",
            Call.finished_at,
            Call.direct_id.is_not(None),
            "chat_retention_days",
        ),
        ("ledger entries", LedgerEntry.at, true(), "ledger_retention_days"),
    ]
    return [
        f"{name} older than {days:,} {'day' if days == 1 else 'days'}"
        for name, age, which, setting in kinds
        if (days := getattr(wanted, setting)) not in (None, getattr(saved, setting))
        and session.scalar(
            select(age)
            .where(which, age < utc_now() - timedelta(days))
            .filter_by(owner=owner)
            .limit(1)
        )
    ]


def held(session: Session, owner: str) -> dict[str, Any]:
    """The saved settings, which nobody else can change until this transaction ends."""
    hold_history(session, owner)
    return dict(settings_of(preferences_of(session, owner)))


def amend(
    session: Session, admin: Person, sent: Mapping[str, Any], revision: int | None, confirm: bool
) -> OwnerSettings:
    saved = held(session, admin.owner)
    if revision not in (None, saved["revision"]):
        raise Conflict("Another admin changed these settings meanwhile, so yours were not saved.")
    wanted = OwnerSettings(**amended(OwnerSettings, saved, sent))
    if not confirm and (lost := losses(session, admin.owner, wanted)):
        raise Conflict(
            f"This deletes {' and '.join(lost)} at once, so nothing was saved. "
            'To go ahead, send it again with "confirm": true.'
        )
    row = preferences_of(session, admin.owner)
    before, after = (each.model_dump(exclude={"revision"}) for each in (settings_of(row), wanted))
    record_change(session, admin.owner, admin, "settings", "", before, after)
    minutes = wanted.approval_expiry_minutes
    with changing_policy(session, admin.owner):
        row.approval_expiry_seconds = minutes and minutes * 60
        for name in _STORED_AS_GIVEN:
            setattr(row, name, getattr(wanted, name))
        row.revision += 1
        session.add(row)
    agent_connections.end_those_kept_out(session, row)
    return settings_of(row)
