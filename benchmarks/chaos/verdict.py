"""Comparing what Envoy says with what the tools wrote down and what the people did."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from benchmarks.chaos.app import ACCOUNT_LIMIT, OWN_LIMIT, REPLY, RULES, SPEND_ALONE, account_of
from benchmarks.chaos.journal import JournalEntry
from benchmarks.chaos.pauses import REASON, Pause
from benchmarks.chaos.people import GRANT, Json, Notes, calls_of

OUTCOMES = ("ok", "failed", "denied", "declined", "unknown")
_SPENT = str(RULES["limit"]["message"])


class Verdict:
    def __init__(
        self,
        lines: list[JournalEntry],
        notes: Notes,
        chats: dict[str, Json],
        direct: list[Json],
        pauses: list[Pause],
    ) -> None:
        self._pauses = pauses
        self._notes, self._chats, self._direct = notes, chats, direct
        self._calls = [call for chat in chats.values() for call in calls_of(chat)] + direct
        self._granted = {call["id"]: call["grant"] for call in self._calls if call.get("grant")}
        self._previews = [line for line in lines if line.event == "previewed"]
        lines = [line for line in lines if line.event != "previewed"]
        entered = [line for line in lines if line.event == "entered"]
        self._runs = [line for line in entered if line.tool != "model"]
        self._requests = Counter(line.intent for line in entered if line.tool == "model")
        self._lines_of: dict[str, list[JournalEntry]] = defaultdict(list)
        for line in lines:
            self._lines_of[line.call_id].append(line)

    def violations(self) -> dict[str, list[str]]:
        return {
            "writes repeated": list(self._repeated()),
            "calls run without approval": list(self._unapproved()),
            "calls run on a stale preview": list(self._stale()),
            "grants overspent": list(self._overspent()),
            "serial calls that overlapped": list(self._overlapping()),
            "totals passed": list(self._over_the_limit()),
            "writes started in a pause": [
                f"call {run.call_id} began {run.at - pause.answered_at:.2f} s into a pause"
                for run, pause in self._entered_in_a_pause()
                if run.call_id not in pause.claimed
            ],
            "calls left open": [c["id"] for c in self._calls if c["status"] not in OUTCOMES],
            "false badges": list(self._false_badges()),
            "stuck chats": [
                f"chat {chat_id} is {chat.get('state', 'out of reach')}"
                for chat_id, chat in self._chats.items()
                if chat.get("state") != "idle"
            ],
            "messages lost or garbled": list(self._lost()),
        }

    def evidence(self) -> dict[str, int]:
        """That there was something to get wrong."""
        statuses = Counter(call["status"] for call in self._calls)
        reads = Counter(run.call_id for run in self._runs if run.tool == "look")
        taken = [decision for decision in self._notes.decisions if decision.status == 200]
        declined = [call["result"]["error"] for call in self._calls if call["status"] == "declined"]
        return {
            "messages accepted": len(self._notes.accepted),
            "tool runs": len(self._runs),
            "of them writes": len(self._runs) - reads.total(),
            **{f"badge {status}": statuses[status] for status in OUTCOMES},
            "late results": sum(bool(call["late"]) for call in self._calls),
            "reads run again": reads.total() - len(reads),
            "steps asked again": self._requests.total() - len(self._requests),
            "approvals": sum(decision.approve for decision in taken),
            "of them with an edit": sum(decision.is_edit for decision in taken),
            "of them by a second person": sum(
                decision.approve and decision.by in ("finance", "legal") for decision in taken
            ),
            "runs that needed two roles": sum(run.tool == "wire" for run in self._runs),
            "asked again for a changed preview": sum(
                call["name"] == "sell" and call["revision"] > 1 for call in self._calls
            ),
            "runs under a grant": len(self._granted),
            "serial runs": sum(run.tool == "move" for run in self._runs),
            "runs under a total": sum(run.tool == "spend" for run in self._runs),
            "denied by a total": sum(_is_denied_for(call, _SPENT) for call in self._calls),
            "pauses of all writes": len(self._pauses),
            "denied by a pause": sum(_is_denied_for(call, REASON) for call in self._calls),
            "claimed before, entered in one": sum(
                run.call_id in pause.claimed for run, pause in self._entered_in_a_pause()
            ),
            "unknown calls verified": sum(map(_is_verified, self._calls)),
            "agents' repeats recognised": self._notes.repeats,
            "withdrawals": sum("withdrew" in reason for reason in declined),
            "expiries": sum("expired" in reason for reason in declined),
            "approvals sent too late": sum(d.approve and d.is_late for d in self._notes.decisions),
            "stops": self._notes.stops,
            "answers with status 500": self._notes.errors,
        }

    def _repeated(self) -> Iterator[str]:
        # An agent that sends a write again after the tool refused it makes a new call, by design.
        refused = {c["id"] for c in self._direct if c["status"] == "failed"}
        writes = (run for run in self._runs if run.tool != "look" and run.call_id not in refused)
        for intent, count in Counter(run.intent for run in writes).items():
            if count > 1:
                yield f"the write {intent} ran {count} times"

    def _unapproved(self) -> Iterator[str]:
        for run in self._runs:
            decisions = [d for d in self._notes.decisions if d.call_id == run.call_id]
            given = {
                d.by for d in decisions if d.may_count and d.amount == run.amount and d.at < run.at
            }
            declined = any(not d.approve and d.status == 200 for d in decisions)
            if declined or not (_is_allowed(run, given) or run.call_id in self._granted):
                yield f"call {run.call_id}: {run.tool} of {run.amount}, approved by {given}"

    def _stale(self) -> Iterator[str]:
        for run in (run for run in self._runs if run.tool == "sell"):
            # A job that lost its claim may read the price too, so any reading since will do.
            ours = [d for d in self._notes.decisions if d.call_id == run.call_id and d.may_count]
            last = max(
                (d for d in ours if d.at < run.at and d.status != 409),
                key=lambda d: d.at,
                default=None,
            )
            read = {
                str(line.amount)
                for line in self._previews
                if last
                and line.call_id == run.call_id
                and min(d.at for d in ours if d.price == last.price) < line.at < run.at
            }
            if last is None or last.price not in read:
                yield f"call {run.call_id} was approved at {last and last.price}, and ran at {read}"

    def _overspent(self) -> Iterator[str]:
        spent: dict[str, list[int]] = defaultdict(list)
        for run in self._runs:
            if grant := self._granted.get(run.call_id):
                spent[grant].append(run.amount)
        if len(spent) > sum(d.grants and d.may_count for d in self._notes.decisions):
            yield "more grants were spent than given"
        for grant, amounts in spent.items():
            if max(amounts) > GRANT["each"] or sum(amounts) > GRANT["total"]:
                yield f"grant {grant} paid {amounts}"

    def _overlapping(self) -> Iterator[str]:
        """Among calls that ended `ok`. A process that is paused past its lease counts as dead."""
        ok = {call["id"] for call in self._calls if call["status"] == "ok"}
        free_at: dict[int, float] = {}
        for run in (run for run in self._runs if run.tool == "move" and run.call_id in ok):
            if run.at < free_at.get(run.amount % 2, 0):
                yield f"call {run.call_id} began while another held its key"
            free_at[run.amount % 2] = self._lines_of[run.call_id][-1].at

    def _over_the_limit(self) -> Iterator[str]:
        """A run that died counts, since it may have paid."""
        spent: dict[str, list[int]] = defaultdict(list)
        for run in (run for run in self._runs if run.tool == "spend"):
            if self._lines_of[run.call_id][-1].event != "refused":
                spent[account_of(run.intent)].append(run.amount)
        for account, amounts in spent.items():
            if sum(amounts) > ACCOUNT_LIMIT:
                yield f"account {account} paid {amounts}"

    def _entered_in_a_pause(self) -> Iterator[tuple[JournalEntry, Pause]]:
        for pause in self._pauses:
            for run in self._runs:
                if run.tool != "look" and pause.answered_at < run.at < pause.lifted_at:
                    yield run, pause

    def _false_badges(self) -> Iterator[str]:
        for call in self._calls:
            if call["status"] in OUTCOMES and not _is_true(call, self._lines_of[call["id"]]):
                events = [line.event for line in self._lines_of[call["id"]]]
                yield f"call {call['id']}: {call['name']} is {call['status']} after {events}"
        for call_id in {run.call_id for run in self._runs} - {call["id"] for call in self._calls}:
            yield f"call {call_id} ran, and has no card"
        outcomes = Counter(call_id for call_id, seen in self._notes.badges if seen in OUTCOMES)
        yield from (
            f"call {call_id} changed its outcome" for call_id, n in outcomes.items() if n > 1
        )

    def _lost(self) -> Iterator[str]:
        for chat_id, text in self._notes.accepted:
            texts = [message["text"] for message in self._chats[chat_id].get("messages", ())]
            if texts.count(text) != 1:
                yield f"chat {chat_id} holds an accepted message {texts.count(text)} times"
        whole = "".join(REPLY)
        for chat_id, chat in self._chats.items():
            for step in (m for m in chat.get("messages", ()) if m["role"] == "assistant"):
                expected = whole if step["status"] == "done" else whole[: len(step["text"])]
                if step["text"] != expected or step["error_type"] not in (None, "crashed"):
                    yield f"chat {chat_id}: step {step['id']}: {step['error'] or step['text']}"


def _is_allowed(run: JournalEntry, approvers: set[str]) -> bool:
    if run.tool == "wire":
        return {"finance", "legal"} <= approvers
    if run.tool == "spend":
        return run.amount <= SPEND_ALONE or "finance" in approvers
    if run.tool == "refund":
        return "finance" in approvers if run.amount > OWN_LIMIT else bool(approvers)
    return bool(approvers) if run.tool in ("sell", "tip") else run.tool != "purge"


def _is_denied_for(call: Json, reason: str) -> bool:
    return call["status"] == "denied" and reason in call["result"]["error"]


def _is_verified(call: Json) -> bool:
    return bool(call.get("resolution") and call["resolution"]["user_id"] is None)


def _is_true(call: Json, lines: list[JournalEntry]) -> bool:
    """`lines` are what the tool wrote under this call's id."""
    if any(line.amount != call["arguments"]["amount"] for line in lines):
        return False
    receipts = [{"receipt": line.run} for line in lines if line.event == "returned"]
    if call["late"] and call["late"]["status"] == "ok" and call["late"]["result"] not in receipts:
        return False
    if _is_verified(call) and not receipts:
        return False
    is_read = call["name"] == "look"
    match call["status"]:
        case "ok":
            return call["result"] in receipts
        case "failed":
            # A read changes nothing, so it may fail for dying too often.
            return is_read or [line.event for line in lines] == ["entered", "refused"]
        case "denied":
            is_spent = call["name"] == "spend" and _is_denied_for(call, _SPENT)
            is_paused = not is_read and _is_denied_for(call, REASON)
            return (call["name"] == "purge" or is_spent or is_paused) and not lines
        case "declined":
            # A dead read goes back to the queue, where Stop can reach it.
            return is_read or not lines
        case _:
            return not is_read
