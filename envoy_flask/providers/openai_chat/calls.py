"""Assembling calls from Chat Completions deltas, whose `index` and `id` cannot be trusted.

Servers leave the index out, give every call index 0, repeat the id and name on each piece, give
each piece a new id, share one id between calls, or send a finished call again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from envoy_flask import exact_json
from envoy_flask.providers.http.reply import check_parts, json_object
from envoy_flask.providers.http.sse import Event


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra_content: Any = None
    """Gemini's signature."""
    named_again: bool = False
    """Its name arrived again after it was complete: a duplicate, or the start of another call."""

    @property
    def arguments(self) -> str:
        joined = "".join(self.pieces)
        # Some servers send all the arguments so far each time.
        growing = all(later.startswith(earlier) for earlier, later in pairwise(self.pieces))
        return self.pieces[-1] if growing and joined and json_object(joined) is None else joined

    @property
    def is_whole(self) -> bool:
        closes = self.pieces and self.pieces[-1].rstrip()[-1:] in {"}", ""}
        return bool(closes) and json_object(self.arguments) is not None


class CallAssembler:
    def __init__(self, counted: Callable[[object], str]) -> None:
        self._counted = counted
        self._calls: list[PartialCall] = []
        self._by_index: dict[object, PartialCall] = {}

    def take(self, delta: Event) -> None:
        function = delta.get("function") or {}
        id, name = str(delta.get("id") or ""), self._counted(function.get("name") or "")
        piece = function.get("arguments")
        if not isinstance(piece, str):
            piece = "" if piece is None else exact_json.dumps(piece)
        index = delta.get("index")
        call = self._by_index.get(index)
        if call is None and not name and self._calls and not (id and index is not None):
            call = self._calls[-1]  # An index that changes in mid-call.
        if id and not name and index is None:
            call = next((each for each in reversed(self._calls) if each.id == id), call)
        if call and piece == "{}" and _is_afterthought(call, id, name):
            return
        if call and call.named_again and piece.startswith("{"):
            id, name = id or call.id, name or call.name
        if call is None or _starts_another(call, id, name, piece):
            call = PartialCall()
            self._calls.append(call)
            check_parts(len(self._calls))
        self._by_index[index] = call
        call.named_again = not piece and (call.named_again or (bool(name) and call.is_whole))
        call.id = call.id or id
        call.name = name if name.startswith(call.name) else call.name + name
        call.extra_content = delta.get("extra_content") or call.extra_content
        if self._counted(piece):
            if piece.startswith("{") and call.is_whole and call.arguments in {"{}", piece}:
                call.pieces.clear()  # A placeholder, or the whole again after its pieces.
            call.pieces.append(piece)

    def calls(self) -> list[PartialCall]:
        """The calls in order. An identical call with the same id is a duplicate, and is dropped."""
        distinct: dict[object, PartialCall] = {}
        for position, call in enumerate(self._calls):
            parsed = json_object(call.arguments or "{}")
            arguments = (
                call.arguments if parsed is None else exact_json.dumps(parsed, sort_keys=True)
            )
            if call.name or call.pieces:
                distinct.setdefault((call.id or position, call.name, arguments), call)
        return list(distinct.values())


def _is_afterthought(call: PartialCall, id: str, name: str) -> bool:
    """Whether an empty object follows a whole call as filler, and is not a call of its own."""
    same = id == call.id and name in {"", call.name} if id else not name
    return same and call.is_whole


def _starts_another(call: PartialCall, id: str, name: str, piece: str) -> bool:
    if not (name and call.name):
        return False
    if id and call.id and id != call.id:
        continues = name == call.name and call.pieces and not call.is_whole
        return not (continues and piece and not piece.startswith("{"))
    if name != call.name:
        return bool(call.pieces or id or piece)  # Otherwise the name itself comes in pieces.
    opens = piece.startswith("{") and call.is_whole
    return opens and not (id and call.arguments in {"{}", piece})
