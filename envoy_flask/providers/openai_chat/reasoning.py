"""Telling reasoning from the answer, where a server with no parser for it sends both as text."""

import re
from collections.abc import Callable

_CHANNEL = "<|channel|>analysis<|message|>"
_CLOSERS = {
    **{
        f"<{tag}>": f"</{tag}>"
        for tag in ("think", "thinking", "thought", "reasoning", "seed:think")
    },
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    _CHANNEL: "<|channel|>final<|message|>",
}
# Further on in a reply, these may be markup that the person asked for.
_ONLY_AT_THE_START = {"<thought>", "<reasoning>"}
# Some chat templates write the opening tag themselves.
_LONE_CLOSERS = {"</think>", "</seed:think>", "[/THINK]", "◁/think▷"}
_FRAMING = {
    *("<|start|>assistant", "<|end|>", "<|return|>", _CLOSERS[_CHANNEL]),
    *("<|begin_of_solution|>", "<|end_of_solution|>", "<|START_RESPONSE|>", "<|END_RESPONSE|>"),
}
_TAGS = {*_CLOSERS, *_CLOSERS.values(), *_FRAMING}
_TAG = re.compile("|".join(map(re.escape, sorted(_TAGS, key=len, reverse=True))))
_BEGINNINGS = {tag[:end] for tag in _TAGS for end in range(1, len(tag))}
_LONGEST = max(map(len, _TAGS))
_MAY_BEGIN = re.compile(r"[<\[◁]")


class ReasoningSplitter:
    def __init__(
        self, say: Callable[[str], None], think: Callable[[str], None], retract: Callable[[], None]
    ) -> None:
        self._say, self._think, self._retract = say, think, retract
        self.has_reasoned = False
        self._closer: str | None = None
        self._held = ""
        self._last = ""
        """The last character that was said. Empty until the answer has begun."""
        self._blank = ""
        """White space at the very start, which is dropped if reasoning follows it."""
        self._backticks = 0

    def take(self, text: str, *, is_last: bool = False) -> None:
        text, self._held, start = self._held + text, "", 0
        if _MAY_BEGIN.search(text):
            for tag in _TAG.finditer(text):
                self._emit(text[start : tag.start()])
                start, following = tag.end(), text[tag.end() : tag.end() + 1]
                if tag[0] in _LONE_CLOSERS and not (self._closer or following or is_last):
                    self._held = tag[0]
                    return
                self._on_tag(tag[0], following)
            nearly_all = max(start, len(text) - _LONGEST)
            for mark in () if is_last else _MAY_BEGIN.finditer(text, nearly_all):
                if text[mark.start() :] in _BEGINNINGS:
                    text, self._held = text[: mark.start()], text[mark.start() :]
                    break
        self._emit(text[start:])

    def _on_tag(self, tag: str, following: str) -> None:
        if tag == self._closer:
            self._closer = None
        elif not self._closer and self._backticks % 2:
            self._emit(tag)
        elif tag in _FRAMING:
            pass
        elif self._closer:
            self._emit(tag)
        elif tag in _CLOSERS and self._opens(tag):
            self._closer, self.has_reasoned = _CLOSERS[tag], True
        elif tag in _LONE_CLOSERS and not self._is_mention(following):
            if self._last and not self.has_reasoned:
                self._retract()
                self._last = ""
            self.has_reasoned = True
        else:
            self._emit(tag)

    def _opens(self, tag: str) -> bool:
        return not self._last or (self._last == "\n" and tag not in _ONLY_AT_THE_START)

    def _is_mention(self, following: str) -> bool:
        return self._last in {" ", '"', "'", "("} and following != "\n"

    def _emit(self, text: str) -> None:
        if self._closer:
            self._think(text)
        elif not (self._last or self.has_reasoned or text.strip()):
            self._blank += text
        elif text:
            self._say(text if self.has_reasoned or self._last else self._blank + text)
            self._backticks += text.count("`")
            self._last = text[-1] if self._last or text.strip() else ""
