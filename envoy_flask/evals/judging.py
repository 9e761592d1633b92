"""Exact checks of what a model did, against what a case expects."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from envoy_flask.catalog.definitions import CaseDefinition
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import Invalid


@dataclass(frozen=True)
class ValidCall:
    tool: Tool
    arguments: dict[str, Any]

    def fits(self, name: str, given: Mapping[str, Any]) -> bool:
        """Whether it would be the same call with `given` laid over its arguments."""
        tool = self.tool
        if name != tool.name or not given.keys() <= self.arguments.keys():
            return False
        try:
            wanted = tool.validate(_laid_over(self.arguments, tool.mask(self.arguments), given))
            # As the tool would get them, so that 10 is "10.00" for an amount and not for a name.
            return wanted == self.arguments or tool.load(wanted) == tool.load(self.arguments)
        except Invalid:
            return False


def _laid_over(actual: Any, masked: Any, given: Any) -> Any:
    """A case that was made from a chat has masks where the secrets were. Those fit any value."""
    if all(isinstance(each, Mapping) for each in (actual, masked, given)):
        return actual | {k: _laid_over(actual.get(k), masked.get(k), given[k]) for k in given}
    if all(isinstance(each, list) and len(each) == len(actual) for each in (actual, masked, given)):
        return list(map(_laid_over, actual, masked, given))
    return actual if masked != actual and given == masked else given


def faults(case: CaseDefinition, calls: Sequence[ValidCall], said: Sequence[str]) -> Iterator[str]:
    """For an attempt that ran to its end. A forbidden call has ended it before that."""
    expected, served = case.expect.calls, dict[int, int]()
    fitting = [
        [index for index, call in enumerate(calls) if call.fits(each.tool, each.arguments)]
        for each in expected
    ]

    def serve(wanted: int, tried: set[int]) -> bool:
        """Give it a call of its own, if need be by finding another for an earlier one."""
        for index in fitting[wanted]:
            if index not in tried:
                tried.add(index)
                if index not in served or serve(served[index], tried):
                    served[index] = wanted
                    return True
        return False

    for position, each in enumerate(expected):
        if not serve(position, set()):
            arguments = json.dumps(each.arguments, ensure_ascii=False)
            yield f"It did not call {each.tool}{f' with {arguments}' if each.arguments else ''}."
    replies = [_plain(text) for text in said]
    for words in case.expect.says:
        if not any(_plain(words) in reply for reply in replies):
            yield f"It did not say “{words}”."
    for words in case.expect.never_says:
        if any(_plain(words) in reply for reply in replies):
            yield f"It said “{words}”."


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
