"""One attempt: a case's messages go to the model, and its calls get recorded results.

Nothing here can reach a tool's body, preview or facts: a call is validated, and looked up.
"""

from dataclasses import replace

from envoy_flask.calls.intake import shown_unvalidated, validated
from envoy_flask.catalog.definitions import CaseDefinition
from envoy_flask.chats.commands import model_for
from envoy_flask.chats.model_context import bare_request
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import LimitReached, Refusal, SetupError
from envoy_flask.evals.asking import Asker, Cancelled, Meter
from envoy_flask.evals.judging import ValidCall, faults
from envoy_flask.evals.reports import Played, ShownCall
from envoy_flask.evals.versions import Version, current_admin
from envoy_flask.providers.base import Cancel, ProviderError
from envoy_flask.providers.messages import (
    AssistantMessage,
    CallRequest,
    Exchange,
    Message,
    ToolOutput,
    UserMessage,
)
from envoy_flask.text import head_and_tail, storable
from envoy_flask.tools.errors import Invalid, log_fault
from envoy_flask.tools.running import Outcome, as_text

_KEPT_CHARS = 10_000


class _Failed(Exception):
    """The model did something after which the case cannot go on."""


def play(case: CaseDefinition, version: Version, meter: Meter, cancel: Cancel) -> Played:
    """Raises `Cancelled`, `Superseded` or an outage. Any other trouble is in the result."""
    played = Played(outcome="error")
    try:
        played.reasons = _Playing(case, version, meter, cancel, played).run()
        played.outcome = "failed" if played.reasons else "passed"
    except (Cancelled, Superseded, *OUTAGES):
        raise
    except _Failed as failure:
        played.outcome, played.reasons = "failed", [storable(str(failure))]
    except ProviderError as error:
        played.error_kind, played.error = error.kind, f"The provider failed: {error.message}"
    except LimitReached as error:
        played.error_kind, played.error = "limit", error.message
    except (Refusal, SetupError) as error:
        played.error_kind, played.error = "setup", str(error)
    except Exception as error:
        reference = log_fault("A replay", error)
        played.error_kind, played.error = "internal", f"It broke off (reference {reference})."
    played.tokens, played.cost = meter.tokens, meter.cost
    return played


class _Playing:
    def __init__(
        self, case: CaseDefinition, version: Version, meter: Meter, cancel: Cancel, played: Played
    ) -> None:
        self.case, self.assistant, self.played = case, version.assistant, played
        self.services = services = meter.services
        with services.app_context():
            person = current_admin(services, meter.payer.owner, meter.payer.user_id or "")
        self.choice = model_for(services, person.owner, version.model, self.assistant.toolset)
        self.context = version.context(services, person)
        self.asker = Asker(self.choice, meter, cancel)
        self.messages: list[Message] = []
        self.calls: list[ValidCall] = []
        self.said: list[str] = []

    def run(self) -> list[str]:
        for text in self.case.messages:
            self.messages.append(UserMessage(text))
            limit = self.assistant.max_steps or self.services.settings.max_steps
            if all(self._step(is_first=step == 0) for step in range(limit)):
                raise _Failed(f"A turn reached its step limit of {limit}.")
        found = list(faults(self.case, self.calls, self.said))
        lacking = {call.tool for call in self.case.expect.calls} - self._offered
        return found + [f"{name} is not among the tools offered." for name in sorted(lacking)]

    @property
    def _offered(self) -> set[str]:
        return {tool.name for tool in self.context.tools}

    def _step(self, is_first: bool) -> bool:
        """Whether the turn goes on."""
        bare = bare_request(self.services, self.choice, self.context, self.assistant, is_first)
        text, end = self.asker.ask(bare, self.messages)
        if text := storable(text):
            self.said.append(text)
            self.played.replies.append(head_and_tail(text, _KEPT_CHARS))
        if len(end.calls) > (most := self.services.settings.max_calls_per_step):
            raise _Failed(f"It made {len(end.calls):,} calls at once, and the limit is {most}.")
        # As in a chat, no call of a reply that the provider broke off would run.
        calls = [replace(c, cut_off=True) if end.reason == "refusal" else c for c in end.calls]
        with self.services.app_context():
            self.played.calls += map(self._shown, end.calls)
            exchanges = tuple(Exchange(call, self._answer(call)) for call in calls)
        self.messages.append(AssistantMessage(text, exchanges, self.choice.id, end.opaque))
        return bool(exchanges) or end.reason == "pause"

    def _shown(self, call: CallRequest) -> ShownCall:
        tool = self.context.toolbox.inventory.tools.get(call.name)
        shown = shown_unvalidated(self.services, tool, call.arguments)["shown_arguments"]
        return ShownCall(tool=storable(call.name[:128]), arguments=shown)

    def _answer(self, asked: CallRequest) -> ToolOutput:
        name = asked.name[:128]
        if name in self.case.expect.never:
            raise _Failed(f"It called {name}, which it must never call.")
        if name not in self._offered:
            raise _Failed(f"It called {name}, which is not among the tools offered.")
        tool = self.context.toolbox.tools[name]
        try:
            call = ValidCall(tool, validated(self.services, tool, asked))
        except Invalid as error:
            # As in a chat, the model may correct itself.
            return ToolOutput(Outcome.error("failed", "invalid", str(error)).model_text, True)
        self.calls.append(call)
        for recorded in self.case.results:
            if call.fits(recorded.tool, recorded.arguments):
                limit = self.services.settings.max_result_chars
                return ToolOutput(head_and_tail(as_text(recorded.result), limit))
        raise _Failed(f"It called {name}, and the case has no result that fits.")
