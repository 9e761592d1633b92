"""A chat and a call as a test sees them. Each property reads the database afresh."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol, Self

from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, select

from envoy_flask.calls import answering, deciding, reconsidering, reporting, undoing
from envoy_flask.calls.grants import Terms
from envoy_flask.chats import detaching, model_context, sending, stopping
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.live import display
from envoy_flask.person import Person
from envoy_flask.runtime import Runtime
from envoy_flask.testing.model import Arguments, ScriptedModel
from envoy_flask.tools.blocks import Block, block_from
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.results import File

PATIENCE_SECONDS = 60


class _Harness(Protocol):
    rt: Runtime
    model: ScriptedModel
    progress: defaultdict[str, list[str]]

    @property
    def problems(self) -> list[str]: ...
    def person(self, user: Any) -> Person: ...
    def connect(self, credential: str, token: str, *, user: Any = None) -> None: ...


class HarnessChat:
    """Its actions return once the chat is idle or waits for a person."""

    def __init__(self, harness: _Harness, id: str, user: Any) -> None:
        self.harness = harness
        self.id = id
        self.user = user
        self._rt = harness.rt
        self._followed: set[str] = set()

    @property
    def state(self) -> str:
        return self._row().state

    @property
    def mark(self) -> str | None:
        """The first outsiders' text that the model has read, in words."""
        return self._row().mark

    @property
    def offered(self) -> list[str]:
        """The names of the tools that the model would be told of now."""
        context = model_context.build_context(self._rt.chats, self._row())
        return [tool.name for tool in context.tools]

    @property
    def reply(self) -> str:
        """The text of the model's last step."""
        steps = select(Message.text).filter_by(chat_id=self.id, role="assistant")
        with self._rt.store.read() as session:
            return session.scalar(steps.order_by(Message.id.desc()).limit(1)) or ""

    @property
    def calls(self) -> list["HarnessCall"]:
        ids = select(Call.id).filter_by(chat_id=self.id).order_by(Call.message_id, Call.position)
        with self._rt.store.read() as session:
            return [HarnessCall(self, call_id) for call_id in session.scalars(ids)]

    def send(self, text: str) -> Self:
        self.act(sending.send, self.id, text)
        return self.wait()

    def call(
        self, tool: Tool | str, arguments: Arguments | None = None, *, wait: bool = True
    ) -> "HarnessCall":
        """Have the model call a tool. With `wait=False`, return as soon as the tool runs."""
        name = tool if isinstance(tool, str) else tool.name
        if name not in self._rt.registry.inventory().tools:
            problems = " ".join(self.harness.problems) or "Is its plugin installed?"
            raise LookupError(f"No plugin has the tool {name!r}. {problems}")
        if self.state != "idle":
            raise RuntimeError(f"The chat is {self.state}. Settle its calls, or start another.")
        earlier = len(self.calls)
        self.harness.model.call(name, arguments)
        self.act(sending.send, self.id, f"Call {name}.")
        if wait:
            self.wait()
        else:
            self.until(lambda: any(call.status != "queued" for call in self.calls[earlier:]))
        if len(calls := self.calls) == earlier:
            raise RuntimeError(f"The model did not call {name}. Was an earlier script left over?")
        return calls[earlier]

    def stop(self) -> Self:
        self.act(stopping.stop, self.id)
        return self.wait()

    def wait(self) -> Self:
        self.until(lambda: not self._is_at_work() or self._is_asking())
        self.refresh_lines(Call.chat_id == self.id)
        return self

    def refresh_lines(self, among: ColumnElement[bool]) -> None:
        """Refresh what waits behind calls that have just settled. A test would race the thread."""
        with self._rt.store.read() as session:
            calls = session.scalars(select(Call).where(among, Call.serial_key.is_not(None))).all()
        for call in calls:
            if call.serial_key and call.is_settled and call.id not in self._followed:
                self._followed.add(call.id)
                reconsidering.refresh_line(self._rt.calls, call.serial_key)

    def act(
        self, action: Callable[..., object], *args: Any, by: Any = None, **options: Any
    ) -> None:
        """Take one of a turn's actions as the chat's user, or as `by`."""
        person = self.harness.person(self.user if by is None else by)
        with self._rt.app.app_context():
            action(self._rt.chats, person, *args, **options)

    def _is_at_work(self) -> bool:
        """A detached call runs while its chat is idle."""
        busy = Call.state.in_((CallState.QUEUED, CallState.RUNNING))
        with self._rt.store.read() as session:
            is_responding = session.get_one(Chat, self.id).state == "responding"
            calls = select(Call.id).where(Call.chat_id == self.id, busy)
            return is_responding or session.scalar(calls.limit(1)) is not None

    def _is_asking(self) -> bool:
        running = select(Call.dialogue).filter_by(chat_id=self.id, state=CallState.RUNNING)
        with self._rt.store.read() as session:
            return any(dialogue.needs for dialogue in session.scalars(running))

    def _row(self) -> Chat:
        with self._rt.store.read() as session:
            return session.get_one(Chat, self.id)

    def until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        # Each look takes the interpreter from the turn, so they get rarer.
        pause = 0.01
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"The chat is {self.state} after {PATIENCE_SECONDS} seconds.")
            time.sleep(pause)
            pause = min(pause * 1.5, 0.05)


class HarnessCall:
    def __init__(self, chat: HarnessChat, id: str) -> None:
        self.chat = chat
        self.id = id

    @property
    def tool(self) -> str:
        return self._row().tool

    @property
    def status(self) -> str:
        return self._row().status

    @property
    def arguments(self) -> dict[str, Any]:
        """As the card shows them: validated, with defaults, and with secrets masked."""
        return self._row().shown_arguments

    @property
    def summary(self) -> str | None:
        return self._row().summary

    @property
    def reasons(self) -> list[str]:
        """Why it asks."""
        return self._row().consent.reasons

    @property
    def preview(self) -> list[Block]:
        """The blocks on its card. Their values are text, as the card has them."""
        preview = self._row().consent.preview
        return [block_from(each) for each in preview.blocks] if preview else []

    @property
    def sources(self) -> dict[str, str]:
        """In a marked chat, by argument: `person`, `trusted`, `untrusted` or `model`."""
        return self._row().trust.origins

    @property
    def granted(self) -> bool:
        """Whether a standing approval approved it."""
        return any(decision.grant_id for decision in self._row().decisions)

    @property
    def happened(self) -> bool | None:
        """For an `unknown` call: what `verify` first says, once it has been asked."""
        if self._row().followup.can_verify:
            self.chat.until(lambda: self._row().followup.has_answer)
        return self._row().followup.answer

    @property
    def can_undo(self) -> bool:
        """Whether its card has an Undo button."""
        return bool((state := self._row().followup.undo) and state.is_open)

    @property
    def undoes(self) -> str | None:
        """The id of the call that this one takes back."""
        return self._row().undoes

    @property
    def approvers(self) -> list[str]:
        """The roles that must approve. Empty where only the chat's own user does."""
        return self._row().consent.roles

    @property
    def result(self) -> Any:
        return self._row().output.result

    @property
    def model_text(self) -> str:
        """The result as the model gets it."""
        return self._row().model_text

    @property
    def shown(self) -> list[Block]:
        """The blocks that its result shows."""
        return [block_from(each) for each in display.blocks_of(self._row(), whole=True)]

    @property
    def warning(self) -> str | None:
        return self._row().output.warning

    @property
    def progress(self) -> list[str]:
        """Every line that it has reported."""
        return list(self.chat.harness.progress[self.id])

    @property
    def needs(self) -> dict[str, Any] | None:
        """The credential or the question that it waits for."""
        return self._row().dialogue.shown_needs

    @property
    def files(self) -> list[File]:
        rows = select(Attachment).filter_by(call_id=self.id).order_by(Attachment.position)
        with self.chat.harness.rt.store.read() as session:
            return [File(row.data, row.media_type, row.name) for row in session.scalars(rows)]

    def approve(
        self,
        arguments: dict[str, Any] | None = None,
        *,
        by: Any = None,
        grant: dict[str, Any] | None = None,
    ) -> Self:
        """Approve as the chat's user, or as `by`. `arguments` changes those that it names."""
        terms = None if grant is None else Terms.checked({"seconds": 3600} | grant)
        edited = None if arguments is None else self.arguments | to_jsonable_python(arguments)
        return self._decide(True, arguments=edited, grant=terms, by=by)

    def decline(self, reason: str = "", *, by: Any = None) -> Self:
        return self._decide(False, reason=reason, by=by)

    def detach(self) -> Self:
        """Carry on meanwhile: the chat goes on while this call waits for somebody else."""
        return self._act(detaching.detach)

    def undo(self, *, by: Any = None) -> "HarnessCall":
        """Press Undo. It gives the new call, which is decided as whoever pressed unless told."""
        harness, user = self.chat.harness, self.chat.user if by is None else by
        with harness.rt.app.app_context():
            made = undoing.undo(harness.rt.calls, harness.person(user), self.id)
        return HarnessCall(HarnessChat(harness, self.chat.id, user), made.id)._at_rest()

    def _at_rest(self) -> Self:
        if undone := self.undoes:
            self.chat.until(lambda: self.status not in ("queued", "running"))
            undoing.pass_on_news(self.chat.harness.rt.calls, undone)
            self.chat.refresh_lines(Call.id == self.id)
        return self

    def answer(self, result: Any) -> Self:
        """Answer its question, or post the result of a tool that has no body."""
        return self._act(answering.answer if self.needs else reporting.report_result, result)

    def connect(self, token: str) -> Self:
        """Connect the credential that it waits for."""
        self.chat.harness.connect((self.needs or {})["key"], token, user=self.chat.user)
        self.chat.wait()
        return self

    def _decide(self, approve: bool, **options: Any) -> Self:
        revision = self._row().arguments_revision
        return self._act(deciding.decide, approve, revision=revision, **options)

    def _act(self, action: Callable[..., object], *args: Any, **options: Any) -> Self:
        self.chat.act(action, self.id, *args, **options)
        self.chat.wait()
        self._at_rest()
        return self

    def _row(self) -> Call:
        with self.chat.harness.rt.store.read() as session:
            return session.get_one(Call, self.id)

    def __repr__(self) -> str:
        row = self._row()
        return f"<Call {row.tool} {row.status}: {row.output.result!r}>"
