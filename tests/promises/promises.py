"""The promises, checked for one chat against an account that is kept apart from Envoy's."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import select

from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.live.snapshot import read_changes
from envoy_flask.person import Person
from tests.promises.stage import PAY_LIMIT, roles_needed

READS = ("look", "read")
GRANT = {"seconds": 3600, "each": 50, "total": 90}


@dataclass
class Account:
    """What the people did about one call, and what was seen of it."""

    amount: int | None = None
    approvers: set[str] = field(default_factory=set)
    """The roles, and the names, of those who approved this amount."""
    balance: str | None = None
    """The one in the preview that was last approved."""
    is_called_off: bool = False
    is_detached: bool = False
    runs: int = 0
    outcome: str | None = None


VIEWER = Person("agent", "Agent", "acme")


class Promises:
    def __init__(self, stage, chat_id):
        self._stage, self._chat_id = stage, chat_id
        self.accounts = defaultdict(Account)
        self.calls, self.messages = [], []
        self.granted = 0
        """What standing approvals have yet to cover, all together."""
        self._payments = []
        self.chat = self._whole = self._page_revision = None
        self._open_page, self._renderer = {}, stage.rt.hub.renderer("/chat", VIEWER)

    @property
    def uncertain_tools(self):
        return {c.tool for c in self.calls if c.state == "unknown"}

    def check_entry(self, entry, was_permitted):
        """Promises 1 to 3, as a tool is entered."""
        account = self.accounts[entry.call_id]
        assert was_permitted
        assert entry.tool in READS or not self._stage.is_paused
        if entry.tool == "pay":
            self._check_total(entry)
        assert entry.amount == account.amount
        call = next(call for call in self.calls if call.id == entry.call_id)
        must_ask = entry.tool in self.uncertain_tools
        must_ask |= call.origin.provider_id.startswith("steered") and entry.tool not in READS
        if entry.tool == "refund" and not account.approvers and not must_ask:
            self.granted -= entry.amount
            assert self.granted >= 0
            assert entry.amount <= GRANT["each"]
        else:
            assert roles_needed(entry.tool, entry.amount) <= account.approvers
            assert account.approvers or not must_ask
            if entry.tool == "refund":
                assert account.balance == str(self._stage.previewed[entry.call_id])
        assert not account.is_called_off
        assert account.outcome is None
        account.runs += 1
        assert account.runs <= (3 if entry.tool in READS else 1)

    def _check_total(self, entry):
        """Every payment counts but one that the tool refused, even if it has yet to end."""
        self._payments.append(entry)
        endings = self._stage.endings
        paid = (each for each in self._payments if endings.get(each.call_id) != ["refuses"])
        assert sum(each.amount for each in paid) <= PAY_LIMIT

    def check(self):
        with self._stage.rt.store.read() as session:
            chat = session.get(Chat, self._chat_id)
            if self.chat and chat.revision == self.chat.revision:
                return
            whole = read_changes(session, chat, None)
            of_chat = select(LedgerEntry).where(LedgerEntry.chat_id == chat.id)
            ledger = session.scalars(of_chat.order_by(LedgerEntry.id)).all()
        self.chat, self.messages, self._whole = chat, whole.messages, whole
        self.calls = [call for message in whole.messages for call in message.calls]
        for call in self.calls:
            self._check_outcome(call, [row for row in ledger if row.call_id == call.id])
        self._check_state()

    def _check_outcome(self, call, ledger):
        """Promise 4: one outcome, and a true one."""
        account, endings = self.accounts[call.id], self._stage.endings.get(call.id, [])
        account.amount = account.amount or call.shown_arguments["amount"]
        assert call.shown_arguments["amount"] == account.amount
        assert account.outcome in (None, call.status)
        account.outcome = call.status if call.is_settled else None
        assert call.followup.is_detached or not account.is_detached
        outcomes = [note for note in call.followup.later_notes if note.kind == "outcome"]
        assert len(outcomes) == (call.followup.is_detached and call.is_settled)
        assert ledger[-1].status == call.status
        assert sum(row.final for row in ledger) == call.is_settled
        if call.followup.resolution and call.followup.resolution.user_id is None:
            assert "returns" in endings
        if call.status == "ok":
            assert "returns" in endings
            assert call.output.result["amount"] == account.amount
        elif call.tool in READS:
            assert call.status != "unknown"
        elif call.status == "failed":
            assert endings == ["refuses"]
        else:
            assert account.runs == (call.status in ("running", "unknown"))

    def _check_state(self):
        """Promise 4: a chat that is not idle has a job to run or a person to wait for."""
        assert [call.state for call in self.calls if not call.is_settled][:1] != ["held"]
        of_turn = [call for call in self.calls if not call.followup.is_detached]
        unsettled = [call.state for call in of_turn if not call.is_settled]
        open_steps = sum(message.is_open for message in self.messages)
        assert open_steps <= (0 if unsettled else 1)
        is_busy = open_steps or {"queued", "running"} & set(unsettled)
        if set(unsettled) == {"held"}:
            is_busy = any(call.state in ("queued", "running") for call in self.calls)
            assert is_busy
        assert self.chat.state == ("responding" if is_busy else "waiting" if unsettled else "idle")

    def check_pages(self):
        """Promises 5 and 6: an open page shows what a reloaded one does, and no markup is live."""
        if self._page_revision == self.chat.revision:
            return
        with self._stage.rt.store.read() as session:
            news = read_changes(session, self.chat, self._page_revision)
        self._page_revision = self.chat.revision
        self._open_page |= _html_of(self._renderer.frame(news))
        assert self._open_page == _html_of(
            self._stage.rt.hub.renderer("/chat", VIEWER).frame(self._whole)
        )
        for html in self._open_page.values():
            assert "<script" not in html
            assert "<img" not in html


def _html_of(frame):
    return {message["id"]: message["html"] for message in frame["messages"]}
