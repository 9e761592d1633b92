"""What one caller may do at this moment: its user freshly loaded, its toolset, and the rules.

Every door to a tool comes through here to `tools.gate`. It runs the host's and the plugins'
code, so it needs an app context, and no transaction may be open.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.calls import credentials, grants, lapses
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Consent
from envoy_flask.db.store import OUTAGES, database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import Caller, known_as
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.db.tables.token import Token
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import Missing
from envoy_flask.person import Person
from envoy_flask.tools import effects, gate
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import ToolError
from envoy_flask.tools.gate import Denial, Policy, Rule
from envoy_flask.tools.running import Outcome

log = logging.getLogger(__name__)
T = TypeVar("T")

_UNCERTAIN = select(Call.tool).where(Call.status == "unknown", Call.resolution.is_(None))


class Permissions:
    def __init__(self, services: CallServices, caller: Caller) -> None:
        self._services = services
        self._caller = caller
        self._noun = "caller" if caller.origin == "direct" else "chat"
        self.person = _person_of(services, caller)
        self.toolbox = services.catalog.toolbox(caller.owner, caller.toolset, caller.user_id)
        self._tokens: dict[str, str] = {}

    @cached_property
    def uncertain(self) -> set[str]:
        with self._services.store.peek() as session:
            return uncertain_tools(session, self._caller)

    def offered(self) -> list[Tool]:
        return [tool for tool in self.toolbox.tools.values() if not self.refusal(tool)]

    def installed(self, name: str) -> Tool | None:
        """The tool of this name, in the toolset or not."""
        return self.toolbox.inventory.tools.get(name)

    def plugin_of(self, tool: Tool) -> str:
        return self.toolbox.inventory.plugin_of(tool.name).name

    def tool_for(self, call: Call) -> Tool | Denial:
        """The tool that a stored call is for, if it may still be called."""
        if call.token_id:
            with self._services.store.peek() as session:
                if denial := lapses.token_denial(session, call):
                    return denial
        tool = self.installed(call.tool)
        # Should the name have passed to another plugin, this is not what was approved.
        if tool is None or self.plugin_of(tool) != call.plugin:
            return Denial("The tool is no longer available.", "toolset")
        return self.refusal(tool, call.id) or tool

    def is_away(self, call: Call) -> bool:
        """Whether the call's plugin is on but lacks the tool for now, as when a server is down."""
        plugins = [p for p in self.toolbox.inventory.plugins if p.name == call.plugin]
        return any(all(tool.name != call.tool for tool in p.tools) for p in plugins)

    def refusal(self, tool: Tool, call_id: str = "") -> Denial | None:
        if self.person is None:
            return Denial(f"The {self._noun}'s user no longer has access here.", "host")
        if tool.name not in self.toolbox.tools:
            return Denial(f"The tool is not in this {self._noun}'s toolset.", "toolset")
        if self.toolbox.roles and self.toolbox.roles.isdisjoint(self.person.roles):
            return Denial(f"The {self._noun}'s toolset is limited to other roles.", "toolset")
        denial = gate.refusal(tool, self.context(tool, call_id), self._policy(tool))
        return denial and self._contained(denial)

    def consent(
        self, tool: Tool, call: Call, *, is_delayed: bool = False
    ) -> Consent | Denial | Outcome:
        """`call` need not be stored. One that has had a preview gets one again."""
        if lack := self.connect(tool):
            return lack
        ctx, arguments = self.context(tool, call.id), call.arguments or {}
        policy = replace(
            self._policy(tool),
            uncertain=tool.name in self.uncertain,
            is_delayed=is_delayed,
            mark=call.mark,
            vouched=call.vouched,
        )
        demands = gate.demands(tool, ctx, arguments, policy)
        if isinstance(demands, Denial):
            return self._contained(demands)
        if not demands and call.preview is None:
            return Consent(())
        preview = self._contained(effects.preview(tool, ctx, arguments))
        if isinstance(preview, Denial | Outcome):
            return preview
        roles = {demand.approver for demand in demands if demand.approver}
        return Consent(
            demands,
            self._unstaffed(call, roles - {each.role for each in call.approvals}),
            preview,
            two_people=len(roles) > 1 and self._needs_two_people(),
            grant_terms=grants.terms_offered(tool, demands),
        )

    def connect(self, tool: Tool) -> Consent | Denial | Outcome | None:
        """Load the person's token for this tool, or say what stands in the way."""
        credential = tool.safeguards.credential
        if credential is None:
            return None
        if self.person is None or self.person.is_visitor:
            return Denial("The tool needs the account of someone who is signed in.", "credential")
        found = credentials.declared_in(self.toolbox.inventory)[credential.key]
        if found.plugin != self.plugin_of(tool) and found.credential != credential:
            reason = f"The plugin {found.plugin} uses the credential's key for another service."
            return Denial(reason, "credential")
        if credential.key in self._tokens:
            return None
        page = self._services.transactions.link(credentials.PAGE)
        try:
            token = credentials.token_for(self._services, self.person, found)
        except ToolError as error:
            return Outcome.error("failed", "error", f"{error} The call did not run. See {page}")
        if token is not None:
            self._tokens[credential.key] = token
            return None
        if self._caller.is_attended:
            needs = {"kind": "credential", "key": credential.key, "label": credential.name}
            return Consent((), needs=needs)
        message = f"{self.person.name} has not connected {credential.name}. They can at {page}"
        return Outcome.error("failed", "not_connected", message)

    def serial_key(self, tool: Tool, call: Call) -> str | Denial | Outcome | None:
        if not tool.serial:
            return None
        ctx, plugin = self.context(tool, call.id), self.plugin_of(tool)
        return self._contained(effects.serial_key(tool, plugin, ctx, call.arguments or {}))

    def context(self, tool: Tool, call_id: str, **running: Any) -> ToolContext:
        plugin = self.toolbox.inventory.plugin_of(tool.name)
        return ToolContext(
            user=self.person.user if self.person else None,
            user_id=self._caller.user_id or None,
            roles=self.person.roles if self.person else frozenset(),
            owner=self._caller.owner,
            chat_id=known_as(self._caller.id),
            call_id=call_id,
            tool_name=tool.name,
            state=deepcopy(self._caller.plugin_state.get(plugin.name, {})),
            keeps_state=self._caller.keeps_state,
            settings=plugin.settings,
            assistant=self._caller.assistant,
            credential=self._tokens.get(wanted.key)
            if (wanted := tool.safeguards.credential)
            else None,
            around=self._services.host.around_call,
            **running,
        )

    def _contained(self, answer: T) -> T:
        """On PostgreSQL, one rule's failed query would fail those of every rule after it."""
        if isinstance(answer, Denial) and answer.broken:
            self._services.db.session.rollback()
        return answer

    def _needs_two_people(self) -> bool:
        with self._services.store.peek() as session:
            return preferences_of(session, self._caller.owner).two_people

    def _policy(self, tool: Tool) -> Policy:
        return Policy(
            rule=self.toolbox.rules.get(tool.name) or Rule(),
            read_only=self._caller.read_only,
            visitor=self._caller.user_id is None,
            client=self._caller.origin == "api",
            is_changed=tool.name in self.toolbox.changed,
            veto=self._services.host.authorize_tool,
        )

    def _unstaffed(self, call: Call, roles: set[str]) -> tuple[str, ...]:
        if not roles:
            return ()
        try:
            unheld = self._services.people.unheld(self._caller.owner, roles, call.requester_ids)
        except Exception:
            # This is only advice for the card, and must not hold up the call.
            log.exception("chat=%s could not list the owner's users", self._caller.id)
            self._services.db.session.rollback()
            return ()
        return tuple(sorted(unheld))


def uncertain_tools(session: Session, caller: Caller) -> set[str]:
    """Tools with an `unknown` call of this caller that no person has accounted for."""
    return set(session.scalars(_UNCERTAIN.where(caller.its_calls)))


def _person_of(services: CallServices, caller: Caller, tries: int = 3) -> Person | None:
    """The caller's person, or None if they have left its owner or cannot be loaded."""
    if not caller.user_id:
        assistant = services.catalog.assistant(caller.owner, caller.assistant or "")
        is_open = assistant is not None and assistant.public
        return Person.visitor(caller.visitor_id or "", caller.owner) if is_open else None
    if caller.token_id:
        with services.store.peek() as session:
            token = session.get(Token, caller.token_id)
        if token is None or token.has_expired:
            return None
    try:
        person = services.host.load(caller.user_id)
    except Exception as error:
        services.db.session.rollback()
        if isinstance(error, OUTAGES) and tries > 1:
            # If the database is away this raises, and the job waits instead of denying.
            with services.store.peek() as session:
                database_now(session)
            time.sleep(0.2)
            return _person_of(services, caller, tries - 1)
        log.exception("chat=%s could not load its user", caller.id)
        return None
    if person is None or (caller.origin == "automation" and not person.is_admin):
        return None
    return person if caller.belongs_to(person) else None


RULE_SECONDS = 60.0


@contextmanager
def watching_rules(give_up: Callable[[str], None]) -> Iterator[None]:
    """Should the block take too long, `give_up` is called on another thread, with the reason."""

    def too_slow() -> None:
        with suppress(Superseded, Missing):
            give_up(f"The application's rules did not answer within {RULE_SECONDS:g} seconds.")

    timer = threading.Timer(RULE_SECONDS, too_slow)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
