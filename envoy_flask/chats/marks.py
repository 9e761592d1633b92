"""Whether a chat's model has read outsiders' text, and what else it has read.

The mark is set before the first request that holds such text, and is never taken off.
"""

import html
import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from sqlalchemy import select

from envoy_flask.catalog import Toolbox
from envoy_flask.chats.history import History
from envoy_flask.db.store import Store
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.preference import Preferences, preferences_of
from envoy_flask.live.markdown import render_markdown
from envoy_flask.tools.provenance import VOUCHED, Reading, leaves

WEB_SEARCH = "the provider's web search"
_CONTEXTS = {"untrusted": "what the page says", "input": "the automation's input"}
_MOST_LINKS = 100


class Marks:
    def __init__(self, store: Store, chat: Chat, toolbox: Toolbox, history: History) -> None:
        self._store, self._chat, self._toolbox, self._history = store, chat, toolbox, history

    def first_cause(self) -> str | None:
        """The words for the first text in the history that outsiders wrote."""
        return next((name for name, _ in self._outsiders_texts()), None)

    @property
    def distrusts_search(self) -> bool:
        return self._preferences.untrusted_web_search

    @cached_property
    def reading(self) -> Reading:
        reading = Reading()
        reading.typed(self._chat.instructions)
        for name, text in self._outsiders_texts():
            reading.from_outsiders(name, text)
        for row in self._history.rows:
            # What a colleague typed before sharing the chat is not this person's word.
            if row.role == "user" and not row.is_copy:
                reading.typed(row.text)
            if calls := self._history.calls.get(row.id):
                reading.next_step([_given_to(call) for call in calls])
                for call in calls:
                    for answer in call.answers or ():
                        for typed in answer["typed"]:
                            reading.typed(typed)
                    if call.status == "ok" and self._returns(call) == "trusted":
                        reading.from_trusted(call.tool, _given_to(call), self._results.get(call.id))
        return reading

    def vouched_links(self, text: str) -> list[str]:
        """The addresses, as the page has them, that a reply may hide behind its own words."""
        found = re.findall(r'<a href="([^"]*)"', render_markdown(text)) if "](" in text else []
        return [
            address
            for address in list(dict.fromkeys(found))[:_MOST_LINKS]
            if self.reading.source_of(html.unescape(address)).origin in VOUCHED
        ]

    def _outsiders_texts(self) -> Iterator[tuple[str, str]]:
        for row in self._history.rows:
            if row.context_kind:
                yield _CONTEXTS[row.context_kind], row.context
            files = self._history.files.get(row.id)
            if files and self._preferences.untrusted_attachments:
                for file in files:
                    text = file.data.decode() if file.media_type == "text/plain" else ""
                    yield "an attachment", text
            if (row.provider_calls or row.sources) and self.distrusts_search:
                yield WEB_SEARCH, ""
            for call in self._history.calls.get(row.id, ()):
                # Its error counts too, unless the tool's code never saw the call.
                spoke = call.arguments is not None and call.status != "declined"
                if spoke and self._returns(call) == "untrusted":
                    name = f"the result of {call.tool}"
                    yield name, "\n".join(map(str, leaves(self._results.get(call.id))))
                    yield name, call.model_text

    def _returns(self, call: Call) -> str | None:
        """Untrusted if it was so then or is so now."""
        return "untrusted" if self._toolbox.returns(call.tool) == "untrusted" else call.returns

    @cached_property
    def _results(self) -> dict[str, Any]:
        calls = (call for of_step in self._history.calls.values() for call in of_step)
        tools = {call.tool for call in calls if self._returns(call)}
        wanted = select(Call.id, Call.result).where(self._chat.its_calls, Call.tool.in_(tools))
        with self._store.read() as session:
            return dict(session.execute(wanted).all())

    @cached_property
    def _preferences(self) -> Preferences:
        with self._store.read() as session:
            return preferences_of(session, self._chat.owner)


def _given_to(call: Call) -> list[Any]:
    """The values that the model chose, as it wrote them and as they were coerced."""
    try:
        asked = json.loads(call.asked_arguments)
        coerced = call.arguments or {}
        return [*asked.values(), *(coerced.get(name) for name in asked)]
    except (ValueError, RecursionError, AttributeError):
        return [call.asked_arguments]
