"""The typed values in a call's row. Each is stored as JSON, and replaced whole."""

from dataclasses import dataclass, field
from typing import Any, Literal

from envoy_flask.tools.provenance import Source


@dataclass(frozen=True)
class Origin:
    """Who else was involved in making the call, besides its requester."""

    provider_id: str = ""
    """The id that the model's provider gave it."""
    via: str | None = None
    """The agent or automation that asked in the requester's name."""
    triggered_by: str | None = None
    """The user who started that automation's run, and so cannot approve for a role either."""
    is_edited: bool = False
    """Whether a person has changed its arguments."""
    repeats: str | None = None
    """An equal write that ran shortly before, where only a person can tell that both are meant."""


@dataclass(frozen=True)
class Trust:
    """Whether untrusted text may have influenced the call."""

    mark: str | None = None
    """Its caller's mark at the time that the model wrote the call."""
    sources: dict[str, Source] = field(default_factory=dict)
    """Under a mark: where each argument that holds a value came from."""
    is_vouched: bool = False
    """Under a mark: whether its targets, numbers and links all have a trusted source."""
    is_steered: bool = False
    """Whether untrusted text may have chosen an argument, or its plugin's state. If so, its result
    is not trusted either."""
    returns: str | None = None
    """`untrusted` or `trusted`, as its tool was declared."""

    @property
    def origins(self) -> dict[str, str]:
        return {name: source.origin for name, source in self.sources.items()}


@dataclass(frozen=True)
class Answer:
    """What a person answered to one of the tool's questions."""

    message: str
    state: Any = None
    values: dict[str, Any] | None = None
    typed: tuple[str, ...] = ()
    """The values that they wrote themselves, and did not pick from the tool's choices."""


@dataclass(frozen=True)
class Dialogue:
    needs: dict[str, Any] | None = None
    """What its requester is to give now, as the API has it: a `credential` or a `question`."""
    answers: tuple[Answer, ...] = ()

    @property
    def shown_needs(self) -> dict[str, Any] | None:
        """Without the state that a question keeps for its tool."""
        return self.needs and {key: self.needs[key] for key in self.needs if key != "state"}


@dataclass(frozen=True)
class Output:
    progress: str | None = None
    result: Any = None
    blocks: list[dict[str, Any]] | None = None
    """What a card shows in place of the result's JSON."""
    warning: str | None = None


@dataclass(frozen=True)
class LateResult:
    """A result that arrived after the call had been settled without it."""

    status: str
    result: Any = None


@dataclass(frozen=True)
class Resolution:
    """What became of an `unknown` call."""

    happened: bool
    user_name: str
    user_id: str | None = None
    """None where the tool's `verify` found it out."""
    note: str = ""


NoteKind = Literal["text", "outcome", "resolution"]


@dataclass(frozen=True)
class LaterNote:
    """Tells a chat's model what became of a call, and leaves what it was first told as it is."""

    after: int
    """The first step whose message has a higher id reads it."""
    kind: NoteKind = "text"
    """The words of an outcome or a resolution are read from the call."""
    text: str = ""


@dataclass(frozen=True)
class UndoState:
    """How far the undoing of a call has come."""

    attempt: str = ""
    """The id of the latest call that was made to undo it."""
    status: str = ""
    is_edited: bool = False

    @property
    def is_open(self) -> bool:
        """Whether Undo can be pressed: no attempt is under way, and none may have acted."""
        return self.status in ("", "failed", "denied", "declined")

    @property
    def words(self) -> str:
        if self.status == "ok" and self.is_edited:
            return "Its undo ran, with arguments that a person edited."
        return {
            "ok": "This call has been undone.",
            "unknown": "Its undo may or may not have acted, so it is not tried again.",
            "failed": "Its undo failed.",
            "denied": "Its undo was denied.",
            "declined": "Its undo was declined.",
            "pending": "Its undo waits for a decision.",
        }.get(self.status, "Its undo is under way.")


@dataclass(frozen=True)
class Followup:
    """What comes of a call that was not seen to its end: by Envoy, or by its chat's model."""

    is_detached: bool = False
    """Its chat has carried on without it."""
    later_notes: tuple[LaterNote, ...] = ()
    is_on_client: bool = False
    """The API's client runs it, and so may report a late result."""
    late_result: LateResult | None = None
    can_verify: bool = False
    tries: int = 0
    """How often its tool's `verify` has been asked."""
    has_answer: bool = False
    answer: bool | None = None
    resolution: Resolution | None = None
    can_undo: bool = False
    """Its tool declares `undo`."""
    undo: UndoState | None = None
    """Set once that has named a call. It is a copy of `Undo.state`, for the card."""
