"""The parts of the sidebar that change while a page is open."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from flask import Blueprint, render_template, request
from sqlalchemy import bindparam, select

from envoy_flask.blueprints.access import anyone
from envoy_flask.blueprints.csrf import csrf_token
from envoy_flask.blueprints.current import person, person_or_none, rt
from envoy_flask.calls import approvals
from envoy_flask.db.tables.automation import Automation
from envoy_flask.db.tables.pause import Pause
from envoy_flask.live.sidebars import digest_of_chats, recent_chats

bp = Blueprint("sidebar", __name__)

_PAUSED = (
    select(Automation.key)
    .filter_by(owner=bindparam("owner"), paused=True)
    .where(Automation.paused_reason.is_not(None))
    .limit(5)
)


class Sidebar:
    @cached_property
    def chats(self) -> Sequence[Any]:
        with rt.store.peek() as db:
            return recent_chats(db, person())

    def digest(self, pause: Pause | None) -> str:
        return digest_of_chats(self.chats, pause)

    @cached_property
    def waiting(self) -> approvals.WaitingCount:
        return approvals.count_waiting(rt.calls, person())

    @cached_property
    def paused_automations(self) -> Sequence[str]:
        """For an admin, those that Envoy paused."""
        if not person().is_admin:
            return ()
        with rt.store.glance() as connection:
            return connection.scalars(_PAUSED, {"owner": person().owner}).all()

    @property
    def current_chat_id(self) -> str | None:
        return (request.view_args or {}).get("chat_id") or request.args.get("chat")


@bp.get("/session")
@anyone
def whose_session() -> dict[str, str]:
    """For a page whose CSRF token has gone stale, or that asks whether it is still signed in."""
    someone = person_or_none()
    return {"who": someone.tag if someone else "", "csrf_token": csrf_token()}


@bp.get("/sidebar")
def parts() -> str:
    return render_template("envoy/sidebar_live.html") + render_template("envoy/pause_notice.html")
