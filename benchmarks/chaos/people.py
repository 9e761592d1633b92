"""The load: people who send, approve, edit, decline, withdraw and stop, and note what they did."""

import json
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import httpx2

from benchmarks.chaos.app import EXPIRY_SECONDS, expires, new_intent, price
from envoy_flask.tools.gate import REPEAT

Json = dict[str, Any]

AGENT = "-agent"
_POLL_SECONDS = 0.4
_PATIENCE_SECONDS = 30
_TOOL_ODDS = {
    "look": 3,
    "pay": 4,
    "refund": 6,
    "wire": 2,
    "purge": 1,
    "sell": 3,
    "tip": 5,
    "move": 3,
    "spend": 4,
}
GRANT: dict[str, Any] = {"seconds": 600, "each": 150, "total": 250, "scope": "user"}
_RUSH, _RUSH_GAP_SECONDS = 3, 2
_RAN_BEFORE = REPEAT.partition("{")[0]


@dataclass
class Decision:
    """Noted before it is sent: a request that gets no answer may have been carried out."""

    call_id: str
    by: str
    approve: bool
    amount: int
    is_edit: bool
    is_late: bool
    price: str | None
    """The one in the preview that was shown."""
    grants: bool
    at: float = field(default_factory=time.time)
    status: int | None = None

    @property
    def may_count(self) -> bool:
        refused = self.status is not None and 400 <= self.status < 500
        return self.approve and not refused and not self.is_late


@dataclass
class Notes:
    chats: dict[str, str] = field(default_factory=dict)
    """Each chat's id, with its user."""
    accepted: list[tuple[str, str]] = field(default_factory=list)
    """The chat and text of each message that got its 202."""
    decisions: list[Decision] = field(default_factory=list)
    badges: set[tuple[str, str]] = field(default_factory=set)
    """Every call's id with every status that it was seen to have."""
    pauses: list[tuple[float, float]] = field(default_factory=list)
    """From when until when each pause may have held."""
    repeats: int = 0
    stops: int = 0
    errors: int = 0
    """Answers with the status 500."""

    def may_have_moved(self, deadline: float) -> bool:
        """A pause stops a call's clock, so its deadline may have moved since it was read."""
        return any(start < deadline < end + EXPIRY_SECONDS for start, end in self.pauses)


class Api:
    """Sends each request to any of the web processes."""

    def __init__(self, urls: list[str], tokens: dict[str, str]) -> None:
        self._urls, self._tokens = urls, tokens
        self.notes = Notes()
        # Plain HTTP only, and loading the certificates is slow.
        self.http = httpx2.Client(
            timeout=3,
            trust_env=False,
            verify=False,
            limits=httpx2.Limits(max_keepalive_connections=0),
        )

    def ask(self, user: str, method: str, path: str, body: Any = None) -> tuple[int | None, Json]:
        url = f"{random.choice(self._urls)}{'' if path.startswith('/mcp') else '/api'}{path}"
        headers = {"Authorization": f"Bearer {self._tokens[user]}"}
        try:
            answer = self.http.request(method, url, json=body, headers=headers)
        except httpx2.TransportError:
            return None, {}
        self.notes.errors += answer.status_code == 500
        return answer.status_code, answer.json() if answer.is_success and answer.text else {}

    def chat(self, chat_id: str) -> Json:
        """Empty if there was no answer."""
        chat = self.ask(self.notes.chats[chat_id], "GET", f"/chats/{chat_id}")[1]
        self.notes.badges.update((call["id"], call["status"]) for call in calls_of(chat))
        return chat


def calls_of(chat: Json) -> list[Json]:
    return [call for message in chat.get("messages", ()) for call in message["tool_calls"]]


class Requester:
    """One user, with the approvers who answer that user's calls."""

    def __init__(self, name: str, api: Api, rng: random.Random) -> None:
        self._name, self._api, self._rng, self._notes = name, api, rng, api.notes

    def work_until(self, done: threading.Event) -> None:
        while not done.wait(_POLL_SECONDS):
            if chat := self._ask("POST", "/chats", {"toolset": "chaos"})[1]:
                self._notes.chats[chat["id"]] = self._name
                for _ in range(3):
                    if done.is_set() or not self._take_a_turn(chat["id"], done):
                        break

    def be_an_agent_until(self, done: threading.Event) -> None:
        """Sends each write several times over MCP, as a client does that thinks it broke."""
        while not done.wait(_POLL_SECONDS):
            params = {"name": "pay", "arguments": {"intent": uuid.uuid4().hex, "amount": 1}}
            for attempt in range(self._rng.randint(2, 4)):
                body = {"jsonrpc": "2.0", "id": attempt, "method": "tools/call", "params": params}
                if about := self._ask("POST", "/mcp/chaos", body)[1].get("result", {}).get("_meta"):
                    self._notes.repeats += about["envoy/call"]["repeated"]
                    self.answer_direct(about["envoy/call"]["id"])

    def rush_until(self, done: threading.Event, name: str) -> None:
        """Direct calls of one tool at once. Chats alone seldom contend for a key or a limit."""
        with ThreadPoolExecutor(_RUSH) as pool:
            while not done.wait(_RUSH_GAP_SECONDS):
                list(pool.map(self._call_directly, [name] * _RUSH))

    def _call_directly(self, name: str) -> None:
        # Even, so that all have one serial key.
        arguments = {"intent": new_intent(), "amount": self._rng.randrange(80, 190, 2)}
        body = {"toolset": "chaos", "tool": name, "arguments": arguments}
        if call := self._ask("POST", "/calls", body | {"conversation": uuid.uuid4().hex})[1]:
            shown = price()
            while name == "sell" and price() == shown:
                time.sleep(0.1)
            self.answer({"messages": [{"tool_calls": [call]}]})

    def answer_direct(self, call_id: str) -> Json:
        """As the agent's person, who has a token of their own."""
        person = Requester(self._name.removesuffix(AGENT), self._api, self._rng)
        call = person._ask("GET", f"/calls/{call_id}")[1]
        if call.get("status") == "unknown" and not call["resolution"]:
            person._ask("POST", f"/calls/{call_id}/resolution", {"happened": True})
        elif call:
            person.answer({"messages": [{"tool_calls": [call]}]})
        return call

    def answer(self, chat: Json) -> None:
        """Answer the calls that wait. Nothing here can bring a stuck chat back."""
        for call in calls_of(chat):
            if call["status"] == "pending":
                self._decide(call)
            elif call["status"] == "unknown" and not call["resolution"] and self._chance(0.1):
                self._ask("POST", f"/calls/{call['id']}/resolution", {"happened": True})

    def _take_a_turn(self, chat_id: str, done: threading.Event) -> bool:
        rng = self._rng
        tools = rng.choices(list(_TOOL_ODDS), list(_TOOL_ODDS.values()), k=rng.randint(1, 3))
        orders = [(name, {"intent": new_intent(), "amount": self._amount()}) for name in tools]
        text = json.dumps(orders)
        if self._ask("POST", f"/chats/{chat_id}/messages", {"text": text})[0] == 202:
            self._notes.accepted.append((chat_id, text))
        # Rare and early, since Stop would also end a chat that is stuck.
        if self._chance(0.07):
            time.sleep(rng.uniform(0, 1.5))
            self._notes.stops += self._ask("POST", f"/chats/{chat_id}/stop")[0] == 200
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < give_up and not done.wait(_POLL_SECONDS):
            chat = self._api.chat(chat_id)
            if chat.get("state") == "idle":
                return True
            self.answer(chat)
        return False

    def _decide(self, call: Json) -> None:
        amount, now = call["arguments"]["amount"], time.time()
        deadline = call["expires_at"] and datetime.fromisoformat(call["expires_at"]).timestamp()
        if deadline and expires(amount) and now < deadline and self._chance(0.8):
            return
        # Now and then the requester withdraws a call, or tries to approve it for another role.
        roles = [] if self._chance(0.12) else call["approvers"]
        by = self._rng.choice(roles or [self._name])
        # An agent's resend after other writes is put to a person, who knows that it was not meant.
        is_resent = any(reason.startswith(_RAN_BEFORE) for reason in call["reasons"])
        approve = self._chance(0.85) and not is_resent
        body = {"decision": "approve" if approve else "decline", "revision": call["revision"]}
        if is_edit := approve and self._chance(0.2):
            amount = self._amount()
            body["arguments"] = call["arguments"] | {"amount": amount}
        if grants := approve and call["name"] == "tip" and self._chance(0.5):
            body["grant"] = GRANT
        shown = call["preview"][0]["before"] if call["preview"] else None
        is_late = bool(deadline and deadline < now and not self._notes.may_have_moved(deadline))
        for _ in range(2 if self._chance(0.2) else 1):
            decision = Decision(call["id"], by, approve, amount, is_edit, is_late, shown, grants)
            self._notes.decisions.append(decision)
            decision.status = self._api.ask(by, "POST", f"/calls/{call['id']}/decision", body)[0]

    def _amount(self) -> int:
        return self._rng.randint(1, 200)

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _ask(self, method: str, path: str, body: Any = None) -> tuple[int | None, Json]:
        return self._api.ask(self._name, method, path, body)
