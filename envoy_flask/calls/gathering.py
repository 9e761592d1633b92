"""Gathering the gate's input: the freshly loaded person, and the answers of the call's rules.

This runs the host's and the plugins' code, so it needs an app context, and no transaction may be
open. Each rule runs only if no earlier one has refused.
"""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask.calls import credentials, grants, lapses, standing
from envoy_flask.calls.approvals import Subject
from envoy_flask.calls.services import CallServices
from envoy_flask.catalog import Toolbox
from envoy_flask.db.store import OUTAGES, database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Trust
from envoy_flask.db.tables.caller import Caller, known_as
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import Missing
from envoy_flask.person import Person
from envoy_flask.tools import consulting, gate
from envoy_flask.tools.consulting import Objection
from envoy_flask.tools.context import ToolContext, Unconfigured
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import ToolError
from envoy_flask.tools.gate_values import AskFirst, Declared, Deny, Need, Request, Standing
from envoy_flask.tools.rules import Rule
from envoy_flask.tools.running import secrets_in

log = logging.getLogger(__name__)

RULE_SECONDS = 60.0
NO_ACCESS = Deny("The person who asked no longer has access here.", "host")


@dataclass(frozen=True)
class Proposal:
    """A call with valid arguments, as it is put to the gate: new, edited, or about to start."""

    subject: Subject
    arguments: dict[str, Any]
    trust: Trust
    stored: Call | None = None


class Gatherer:
    def __init__(
        self, services: CallServices, caller: Caller, person: Person | None, toolbox: Toolbox
    ) -> None:
        self.services, self.caller = services, caller
        self.person, self.toolbox = person, toolbox
        self._tokens: dict[str, str] = {}

    @classmethod
    def of(cls, services: CallServices, caller: Caller) -> "Gatherer":
        toolbox = services.catalog.toolbox(caller.owner, caller.toolset, caller.user_id)
        return cls(services, caller, person_of(services, caller), toolbox)

    def offered(self) -> list[Tool]:
        return [tool for tool in self.toolbox.tools.values() if not self.refusal(self.about(tool))]

    def tool_of(self, call: Call) -> Tool | Deny:
        inventory = self.toolbox.inventory
        tool = inventory.tools.get(call.tool)
        # If another plugin now has the name, its tool is not the one that was approved.
        if tool and self.plugin_of(tool) == call.plugin:
            return tool
        if tool is None and any(plugin.name == call.plugin for plugin in inventory.plugins):
            # The plugin is on but lacks the tool for now, as when a server is down.
            return Deny("The tool is not available now, so it did not run.", type="unknown_tool")
        return Deny("The tool is no longer available.", "toolset")

    def plugin_of(self, tool: Tool) -> str:
        return self.toolbox.inventory.plugin_of(tool.name).name

    def rules_of(self, request: Request) -> tuple[Rule, ...]:
        return self.toolbox.rules.get(request.tool.name, ())

    def refusal(self, request: Request) -> Deny | None:
        # Only a visitor is refused a tool for an `unknown` call, so only they cost that query.
        now = self.peek_standing(request) if request.is_visitor else Standing()
        return gate.refusal(request, self.rules_of(request), now)

    def about(self, tool: Tool, call_id: str = "", token_id: str | None = None) -> Request:
        """The part of the request that needs no arguments: may this person use this tool?"""
        caller, toolbox = self.caller, self.toolbox
        declared = Declared(
            tool.name,
            self.plugin_of(tool),
            writes=tool.access == "write",
            sends=tool.safeguards.sends,
            has_targets=bool(tool.safeguards.targets),
            public=tool.public,
            may_ask=tool.may_ask,
            grantable=tool.safeguards.grantable,
            runs_on_client=tool.runs_on_client,
            is_in_toolset=tool.name in toolbox.tools,
            is_configured=not isinstance(self._settings_of(tool), Unconfigured),
            is_changed=tool.name in toolbox.changed,
        )
        request = Request(
            declared,
            user_id=caller.user_id,
            visitor_id=caller.visitor_id,
            roles=self.person.roles if self.person else frozenset(),
            caller=caller.kind,
            assistant=caller.assistant,
            toolset_roles=toolbox.roles,
            read_only=caller.read_only,
            has_client=caller.origin == "api",
            lost_access=self._lost_access(token_id),
        )
        authorize_tool = self.services.host.authorize_tool
        if (tool.permit or authorize_tool) and not self.refusal(request):
            try:
                consulting.permit(tool, self.context(tool, call_id), authorize_tool)
            except Objection as objection:
                return self._with(request, objection)
        return request

    def gather(self, tool: Tool, request: Request, proposal: Proposal) -> standing.Gathered:
        """Complete a request from `about` with what the tool says of these arguments."""
        request = replace(request, mark=proposal.trust.mark, is_vouched=proposal.trust.is_vouched)
        secrets = secrets_in(tool, self.context(tool, proposal.subject.id), proposal.arguments)
        if denial := self.refusal(request):
            # Its rules go unasked, so it is denied even if the cause ends before the verdict.
            request = replace(request, objection=denial)
        else:
            try:
                request = self._consulted(tool, request, proposal, secrets)
            except Objection as objection:
                request = self._with(request, objection)
        matches = grants.find_matching(
            self.services, tool, request, proposal.subject, proposal.arguments
        )
        gathered = self.gathered(tool, request, proposal.subject.id)
        return replace(gathered, secrets=secrets, matches=matches)

    def gathered(self, tool: Tool, request: Request, call_id: str) -> standing.Gathered:
        return standing.Gathered(request, self.rules_of(request), tool, self.context(tool, call_id))

    def _consulted(
        self, tool: Tool, request: Request, proposal: Proposal, secrets: list[str]
    ) -> Request:
        call_id, arguments, stored = proposal.subject.id, proposal.arguments, proposal.stored
        plugin = self.plugin_of(tool)
        key = consulting.serial_key(tool, plugin, self.context(tool, call_id), arguments)
        if lacks := self.connect(tool):
            return replace(request, serial_key=key, lacks=lacks)
        ctx = self.context(tool, call_id)
        rules = self.rules_of(request)
        request = replace(
            request,
            serial_key=key,
            arguments=tool.mask(arguments),
            kinds=tool.field_kinds,
            facts=consulting.facts(tool, ctx, arguments),
            demands=consulting.consent(tool, ctx, arguments),
        )
        request = standing.with_state(request, rules, self.caller, secrets)

        # Make a preview only if someone is likely to be asked, or was shown one before.
        now = self.peek_standing(request, stored) if tool.safeguards.preview else Standing()
        likely = gate.decide(request, rules, replace(now, pause=None))
        roles = likely.consent.roles if isinstance(likely, AskFirst) else []
        if isinstance(likely, AskFirst) or now.consent.preview:
            request = replace(request, preview=consulting.preview(tool, ctx, arguments))
        return replace(request, unstaffed=self._unstaffed(proposal.subject, roles))

    def connect(self, tool: Tool) -> Need | None:
        """Load the person's token for this tool, or say that they have to connect first."""
        credential = tool.safeguards.credential
        if credential is None or credential.key in self._tokens:
            return None
        if self.person is None or self.person.is_visitor:
            reason = "The tool needs the account of someone who is signed in."
            raise Objection(Deny(reason, "credential"))
        found = credentials.declared_in(self.toolbox.inventory)[credential.key]
        if found.plugin != self.plugin_of(tool) and found.credential != credential:
            reason = f"The plugin {found.plugin} uses the credential's key for another service."
            raise Objection(Deny(reason, "credential"))
        page = self.services.transactions.link(credentials.PAGE)
        try:
            token = credentials.token_for(self.services, self.person, found)
        except ToolError as error:
            reason = f"{error} The call did not run. See {page}"
            raise Objection(Deny(reason, type="error")) from None
        if token is not None:
            self._tokens[credential.key] = token
            return None
        if self.caller.is_attended:
            return Need(credential.key, credential.name)
        reason = f"{self.person.name} has not connected {credential.name}. They can at {page}"
        raise Objection(Deny(reason, type="not_connected"))

    def context(self, tool: Tool, call_id: str) -> ToolContext:
        caller, credential = self.caller, tool.safeguards.credential
        return ToolContext(
            user=self.person.user if self.person else None,
            user_id=caller.user_id or None,
            roles=self.person.roles if self.person else frozenset(),
            owner=caller.owner,
            chat_id=known_as(caller.id),
            call_id=call_id,
            tool_name=tool.name,
            state=deepcopy(caller.plugin_state.get(self.plugin_of(tool), {})),
            keeps_state=caller.keeps_state,
            settings=self._settings_of(tool),
            assistant=caller.assistant,
            credential=self._tokens.get(credential.key) if credential else None,
            around=self.services.host.around_call,
        )

    def _settings_of(self, tool: Tool) -> Any:
        return self.toolbox.inventory.plugin_of(tool.name).settings

    def _with(self, request: Request, objection: Objection) -> Request:
        # On PostgreSQL, one rule's failed query would fail those of every rule after it.
        self.services.db.session.rollback()
        return replace(request, objection=objection.deny)

    def peek_standing(self, request: Request, call: Call | None = None) -> Standing:
        """Read without the lock, so no call may start on it."""
        store, caller = self.services.store, self.caller
        with store.peek() as session:
            config = store.configs.current(session.connection(), caller.owner)
            return standing.read(session, self.services.settings, config, caller, request, call)

    def _lost_access(self, token_id: str | None) -> Deny | None:
        if token_id:
            with self.services.store.glance() as connection:
                if denial := lapses.token_denial(connection, token_id):
                    return denial
        return None if self.person else NO_ACCESS

    def _unstaffed(self, subject: Subject, roles: list[str]) -> tuple[str, ...]:
        if not roles:
            return ()
        try:
            unheld = self.services.people.unheld(subject.owner, roles, subject.requester_ids)
        except Exception:
            # This is only advice for the card, and must not hold up the call.
            log.exception("chat=%s could not list the owner's users", self.caller.id)
            self.services.db.session.rollback()
            return ()
        return tuple(sorted(unheld))


def person_of(services: CallServices, caller: Caller, tries: int = 3) -> Person | None:
    """The caller's person, or None if they have left its owner or cannot be loaded."""
    if not caller.user_id:
        assistant = services.catalog.assistant(caller.owner, caller.assistant or "")
        is_open = assistant is not None and assistant.public
        return Person.visitor(caller.visitor_id or "", caller.owner) if is_open else None
    try:
        person = services.host.load(caller.user_id)
    except Exception as error:
        services.db.session.rollback()
        if isinstance(error, OUTAGES) and tries > 1:
            # If the database is away this raises, and the job waits instead of denying.
            with services.store.peek() as session:
                database_now(session)
            time.sleep(0.2)
            return person_of(services, caller, tries - 1)
        log.exception("chat=%s could not load its user", caller.id)
        return None
    if person is None or (caller.kind == "automation" and not person.is_admin):
        return None
    return person if caller.belongs_to(person) else None


def watching_rules(
    services: CallServices, give_up: Callable[[str], None]
) -> AbstractContextManager[None]:
    """Should the block take too long, `give_up` is called on another thread, with the reason."""

    def too_slow() -> None:
        with suppress(Superseded, Missing):
            give_up(f"The application's rules did not answer within {RULE_SECONDS:g} seconds.")

    return services.leases.alarm(RULE_SECONDS, too_slow)
