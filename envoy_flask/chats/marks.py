"""Whether a chat's model has read outsiders' text, and what else it has read.

The mark is set before the first request that holds such text, and is never taken off.
"""

import html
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
from envoy_flask.db.tables.preference import Preferences
from envoy_flask.live.markdown import render_markdown
from envoy_flask.tools.provenance import SourceTexts, leaves

WEB_SEARCH = "the provider's web search"
SEARCH_IS_OFF = (
    "Web search is off in this chat. It has read outsiders' text, and a search could carry its "
    "files or results out. Start a new chat to search."
)
_CONTEXTS = {"untrusted": "what the page says", "input": "the automation's input"}
_MOST_LINKS = 100


class Marks:
    def __init__(self, store: Store, chat: Chat, toolbox: Toolbox, history: History) -> None:
        self._store, self._chat, self._toolbox, self._history = store, chat, toolbox, history

    def first_cause(self) -> str | None:
        """A label for the first untrusted text in the history, such as "an attachment"."""
        return next((name for name, _ in self._outsiders_texts()), None)

    @property
    def distrusts_search(self) -> bool:
        return self._preferences.untrusted_web_search

    @property
    def forbids_search(self) -> bool:
        """Whether outsiders could steer a query that holds more than the person typed.

        The provider searches without asking the gate, so the only control is not to offer it.
        """
        if self._chat.mark != WEB_SEARCH:
            return bool(self._chat.mark)
        history = self._history
        return bool(
            self._chat.search_is_off
            or any([history.calls, history.files, history.unsent])
            or any(row.context or row.done_before for row in history.rows)
        )

    @cached_property
    def source_texts(self) -> SourceTexts:
        # Text that a colleague typed or fetched before sharing the chat is not trusted.
        rows = [row for row in self._history.rows if not row.is_copy]
        calls = [call for row in rows for call in self._history.calls.get(row.id, ())]
        typed = [
            "" if self._chat.instructed_by else self._chat.instructions,
            *(row.text for row in rows if row.role == "user"),
            *(text for call in calls for answer in call.dialogue.answers for text in answer.typed),
        ]
        trusted = [
            (call.tool, self._results.get(call.id))
            for call in calls
            if call.status == "ok"
            and self._history.holds_result_of(call)
            and not call.trust.is_steered
            and self._returns(call) == "trusted"
        ]
        return SourceTexts(typed, trusted, self._outsiders_texts())

    def vouched_links(self, text: str) -> list[str]:
        """The URLs, as written in the page, that a reply may show as link text alone."""
        found = re.findall(r'<a href="([^"]*)"', render_markdown(text)) if "](" in text else []
        return [
            address
            for address in list(dict.fromkeys(found))[:_MOST_LINKS]
            if self.source_texts.voucher(html.unescape(address))
        ]

    def _outsiders_texts(self) -> Iterator[tuple[str, str]]:
        for row in self._history.rows:
            if row.context_kind:
                yield _CONTEXTS[row.context_kind], row.context
            files = self._history.files.get(row.id, [])
            unsent = self._history.unsent.get(row.id, [])
            if (files or unsent) and self._preferences.untrusted_attachments:
                yield "an attachment", "\n".join([*unsent, *(file.name for file in files)])
                for file in files:
                    text = file.data.decode() if file.media_type == "text/plain" else ""
                    yield "an attachment", text
            if (row.provider_calls or row.sources) and self.distrusts_search:
                yield WEB_SEARCH, ""
            for call in self._history.calls.get(row.id, ()):
                # Its error counts too, unless the tool's code never saw the call.
                spoke = call.arguments is not None and call.status != "declined"
                is_read = spoke and self._history.holds_result_of(call)
                if is_read and self._returns(call) == "untrusted":
                    name = f"the result of {call.tool}"
                    yield name, "\n".join(map(str, leaves(self._results.get(call.id))))
                    yield name, call.model_text

    def _returns(self, call: Call) -> str | None:
        """Untrusted if it was so then or is so now."""
        return (
            "untrusted" if self._toolbox.returns(call.tool) == "untrusted" else call.trust.returns
        )

    @cached_property
    def _results(self) -> dict[str, Any]:
        calls = (call for of_step in self._history.calls.values() for call in of_step)
        tools = {call.tool for call in calls if self._returns(call)}
        wanted = select(Call.id, Call.output).where(self._chat.its_calls, Call.tool.in_(tools))
        with self._store.read() as session:
            return {call_id: output.result for call_id, output in session.execute(wanted)}

    @cached_property
    def _preferences(self) -> Preferences:
        return self._store.config(self._chat.owner).preferences
