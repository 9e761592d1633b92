"""Random histories of one chat, with jobs that pause, repeat, get lost and outlive their leases.

ENVOY_TEST_HISTORIES sets how many there are, for a longer search than the suite has time for.
"""

import os
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select, update

from envoy_flask.calls import deciding, reporting, undoing
from envoy_flask.calls.applying import STOPPED, apply
from envoy_flask.calls.grants import Terms
from envoy_flask.chats import commands, detaching, sending, stopping
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call, SerialKey
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.errors import Conflict, Refusal
from tests.promises.promises import GRANT, READS, Promises
from tests.promises.stage import MARKUP, ROLES, Stage, roles_needed
from tests.support.driving import JobThread, expire_lease

AMOUNTS = st.sampled_from([900, 40, 600, 90])
TOOLS = st.sampled_from(["refund", "pay", "wire", "lend", "look", "read", "refund"])
ORDER = st.tuples(TOOLS, AMOUNTS)
ORDERS = st.lists(ORDER, min_size=1, max_size=3)
ENDINGS = st.sampled_from(["returns", "refuses", "breaks"])
PEOPLE = st.sampled_from(sorted(ROLES))
WHICH = st.integers(0, 5)


def pick(items, which):
    """A list of one of them, or an empty list."""
    return [items[which % len(items)]] if items else []


class Turn(RuleBasedStateMachine):
    def __init__(self, stage):
        super().__init__()
        self.stage, self.rt = stage, stage.rt
        self.roles = stage.site.users["agent"].roles = set(ROLES["agent"])
        stage.queued.clear()
        self.agent = stage.site.person("agent")
        self.chat_id = commands.create(
            self.rt.chats, self.agent, commands.NewChat(toolset="test"), "api"
        ).id
        self.promises = Promises(stage, self.chat_id)
        self.delivered, self.paused, self.permitted = [], [], {}

    def calls(self, *statuses):
        return [call for call in self.promises.calls if call.status in statuses]

    @invariant()
    def promises_hold(self):
        self.promises.check()
        self.promises.check_pages()

    @initialize(orders=ORDERS, headway=st.integers(0, 3), ending=ENDINGS, amount=AMOUNTS)
    def begin(self, orders, headway, ending, amount):
        self.send()
        self.deliver(0)
        self.go_on(0, orders, "returns")
        for _ in range(headway):
            self.make_headway(0, orders, ending, amount)

    @rule()
    def send(self):
        with suppress(Conflict):
            sending.send(self.rt.chats, self.agent, self.chat_id, MARKUP)

    @rule(which=WHICH)
    def deliver(self, which):
        for job in pick(self.stage.queued, which):
            self.stage.queued.remove(job)
            self.delivered.append(job)
            self.start(job)

    @rule(which=WHICH)
    def redeliver(self, which):
        for job in pick([*self.stage.queued, *self.delivered[::-1]], which):
            self.start(job)

    def start(self, job):
        self.paused.append(thread := JobThread(self.rt, job))
        self.permitted[thread] = "support" in self.roles
        self.resume(thread, [], None)

    @rule(which=WHICH, orders=ORDERS | st.just([]), ending=ENDINGS)
    def go_on(self, which, orders, ending):
        for thread in pick(self.paused, which):
            self.resume(thread, orders, ending)

    def resume(self, thread, orders, ending):
        thread.go_on(orders if thread.place == "model" else ending)
        if thread.place is None:
            self.paused.remove(thread)
        while self.stage.entries:
            self.promises.check_entry(self.stage.entries.pop(), self.permitted[thread])
        self.promises.check()

    @rule(which=WHICH, orders=ORDERS, ending=ENDINGS, amount=st.none() | AMOUNTS)
    def make_headway(self, which, orders, ending, amount):
        """Blind choices alone would seldom take a call as far as its tool."""
        self.send()
        for call in pick(self.calls("pending"), which):
            roles = call.awaited
            name = "counsel" if "legal" in roles else "treasurer" if "finance" in roles else "agent"
            self.decide(call, name, True, amount)
        self.deliver(which)
        self.go_on(-1, orders, ending)

    @rule(which=WHICH, name=PEOPLE, approves=st.booleans())
    def approve_decline_or_withdraw(self, which, name, approves):
        for call in pick(self.calls("pending") or self.promises.calls, which):
            self.decide(call, name, approves)

    @rule(which=WHICH, name=PEOPLE, amount=AMOUNTS)
    def edit(self, which, name, amount):
        for call in pick(self.calls("pending") or self.promises.calls, which):
            self.decide(call, name, True, amount)

    @rule(which=WHICH, name=PEOPLE)
    def approve_from_a_stale_page(self, which, name):
        for call in pick(self.calls("pending"), which):
            # A program that sends no revision is taken to have seen the first.
            person, revision = self.stage.site.person(name), call.arguments_revision - 1
            revision = None if revision == 1 else revision
            with pytest.raises(Refusal):
                deciding.decide(self.rt.calls, person, call.id, True, revision=revision)

    def decide(self, call, name, approves, amount=None):
        person, account = self.stage.site.person(name), self.promises.accounts[call.id]
        arguments = amount and {"amount": amount, "note": MARKUP}
        grants = (
            approves and name == "agent" and call.tool == "refund" and not self.promises.granted
        )
        terms = Terms(**GRANT) if grants else None
        try:
            deciding.decide(
                self.rt.calls,
                person,
                call.id,
                approves,
                MARKUP,
                arguments,
                call.arguments_revision,
                terms,
            )
        except Refusal:
            return
        assert call.status == "pending"
        assert not (approves and self.stage.is_paused) or call.tool in READS
        needed = roles_needed(call.tool, account.amount)
        is_agents_turn = not needed or "agent" in needed - account.approvers
        if name == "agent":
            assert is_agents_turn or not approves
        else:
            assert ROLES[name] & needed
            assert not is_agents_turn
        if amount not in (None, account.amount):
            account.amount, account.approvers = amount, set()
        self.promises.granted += GRANT["total"] * grants
        if approves:
            account.balance = call.consent.preview and call.consent.preview.blocks[0]["before"]
            account.approvers |= {name} if name == "agent" else ROLES[name]
        else:
            account.is_called_off = True
        self.promises.check()

    @rule()
    def change_the_data(self):
        self.stage.balance += 1

    @rule(amounts=st.lists(AMOUNTS, min_size=1, max_size=3), changes=st.booleans())
    def refund_to_the_end(self, amounts, changes):
        """Long enough a run for a grant to be spent, or a preview to go stale."""
        for _ in range(6):
            self.stage.balance += changes
            self.make_headway(
                0, [("refund", min(amount, 90)) for amount in amounts], "returns", None
            )

    @rule(amount=AMOUNTS, ending=ENDINGS)
    def pay_after_reading(self, amount, ending):
        for name in ("read", "read", "pay", "pay", "pay"):
            self.make_headway(0, [(name, amount)], ending if name == "pay" else "returns", None)

    @rule(ending=ENDINGS)
    def pay_past_the_limit(self, ending):
        for _ in range(4):
            self.make_headway(0, [("pay", 600)] * 2, ending, None)
            self.press_undo()

    def press_undo(self):
        """Only an `ok` payment is taken back, and once. The total that it used stays used."""
        for call in self.promises.calls:
            for name in ("agent", "admin"):
                with suppress(Conflict):
                    undoing.undo(self.rt.calls, self.stage.site.person(name), call.id)
                    assert (call.tool, call.status) == ("pay", "ok")
        for job in [job for job in self.stage.queued if job.caller_id != self.chat_id]:
            self.stage.queued.remove(job)
            self.start(job)
            self.start(job)
        assert len(set(self.stage.undone)) == len(self.stage.undone)

    @rule(orders=ORDERS, ending=ENDINGS)
    def work_in_a_pause(self, orders, ending):
        with self.stage.writes_paused():
            for _ in range(2):
                self.make_headway(0, orders, ending, None)

    @rule(sweeps=st.integers(1, 2))
    def verify_what_is_unknown(self, sweeps):
        for _ in range(sweeps):
            self.lose_the_queue_and_sweep()
            self.deliver(0)

    @rule()
    def stop(self):
        for call in self.calls("pending", "queued", "running"):
            self.promises.accounts[call.id].is_called_off |= not call.followup.is_detached
        detached = [call.id for call in self.calls("pending") if call.followup.is_detached]
        stopping.stop(self.rt.chats, self.agent, self.chat_id)
        self.promises.check()
        assert [call.id for call in self.calls("pending")] == detached

    @rule(which=WHICH, name=PEOPLE)
    def carry_on(self, which, name):
        for call in pick(self.calls("pending") or self.promises.calls, which):
            with suppress(Refusal):
                detaching.detach(self.rt.chats, self.stage.site.person(name), call.id)
                assert name == "agent"
                assert call.awaits_role or call.followup.is_detached
                self.promises.accounts[call.id].is_detached = True
        self.promises.check()

    @rule(orders=ORDERS, ending=ENDINGS)
    def ask_again_meanwhile(self, orders, ending):
        for _ in range(2):
            self.send()
            self.deliver(0)
            self.go_on(-1, [("refund", 600), *orders], ending)
            self.carry_on(0, "agent")

    @rule()
    def revoke_or_restore_the_permit(self):
        self.roles ^= {"support"}

    @rule(which=WHICH)
    def outlive_a_lease(self, which):
        for thread in pick(self.paused, which):
            expire_lease(self.rt, thread.job)

    @rule(which=WHICH, sweep_is_first=st.booleans())
    def pass_a_deadline(self, which, sweep_is_first):
        """A wait expires, or a run times out."""
        for call in pick([call for call in self.promises.calls if call.deadline], which):
            overdue = update(Call).where(Call.id == call.id)
            with self.rt.store.write() as session:
                session.execute(overdue.values(deadline=utc_now() - timedelta(minutes=1)))
            self.promises.accounts[call.id].is_called_off = True
            if not sweep_is_first:
                for name in ROLES:
                    person, revision = self.stage.site.person(name), call.arguments_revision
                    with pytest.raises(Refusal):
                        deciding.decide(self.rt.calls, person, call.id, True, revision=revision)
            self.lose_the_queue_and_sweep()
            assert self.promises.accounts[call.id].outcome

    @rule()
    def lose_the_queue_and_sweep(self):
        self.stage.queued.clear()
        self.rt.runner.sweep.run()
        self.promises.check()

    @rule(which=WHICH)
    def record_what_happened(self, which):
        for call in pick(self.calls("unknown"), which):
            with suppress(Conflict):
                reporting.resolve(self.rt.calls, self.agent, call.id, True, MARKUP)

    def teardown(self):
        """Every process dies. The chat comes back by itself, and the dead then change nothing."""
        dead, self.paused = self.paused, []
        try:
            for thread in dead:
                expire_lease(self.rt, thread.job)
            with self.rt.store.write() as session:
                session.execute(update(SerialKey).values(lease_until=utc_now() - timedelta(1)))
            self.lose_the_queue_and_sweep()
            while self.stage.queued or self.paused:
                self.deliver(0)
                self.go_on(0, [], "returns")
            assert self.promises.chat.state in ("idle", "waiting")
            before = self.outcomes()
            self.paused = dead
            while self.paused:
                self.go_on(0, [("pay", 40)], "returns")
            assert self.outcomes() == before
        finally:
            stopping.stop(self.rt.chats, self.agent, self.chat_id)
            with self.rt.chats.locked(self.chat_id) as tx:
                for call in tx.open_detached():
                    if call.status != "running":
                        apply(tx, call, STOPPED)

    def outcomes(self):
        steps = [(message.status, message.text) for message in self.promises.messages]
        return steps, [(call.status, call.output.result) for call in self.promises.calls]


def play_rare_histories(stage):
    """A short search may miss these: a grant that is spent, and a write asked for twice."""
    for amount in (40, 600):
        turn = Turn(stage)
        turn.begin([("refund", amount)], 0, "returns", None)
        if amount == 40:
            turn.refund_to_the_end([amount] * 2, changes=False)
        else:
            turn.carry_on(0, "agent")
            turn.ask_again_meanwhile([], "returns")
        turn.teardown()


@pytest.mark.timeout(600)
def test_promises_hold_through_any_history(make_site, monkeypatch):
    # No thread notices Stop here, so there is nothing to wait for.
    monkeypatch.setattr(stopping, "_PATIENCE_SECONDS", 0)
    stage = Stage(make_site)
    play_rare_histories(stage)
    search = settings(
        max_examples=int(os.environ.get("ENVOY_TEST_HISTORIES", 20)),
        stateful_step_count=22,
        deadline=None,
        database=None,
        # Shrinking a history takes many minutes, so only a longer search does it.
        phases=tuple(Phase) if "ENVOY_TEST_HISTORIES" in os.environ else [Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(1)(lambda: Turn(stage)), settings=search)

    assert stage.undone
    with stage.rt.store.read() as session:
        entries = select(LedgerEntry.event, LedgerEntry.status, LedgerEntry.rule)
        reached = session.execute(entries).all()
    words = {word for row in reached for word in row}
    assert words >= {"ok", "failed", "declined", "unknown"}
    assert words >= {"edited", "asked_again", "late_result", "stop"}
    assert words >= {"grant", "resolved", "pause", "detached", "duplicate"}
    assert ("denied", "admin_rule") in {(row.status, row.rule) for row in reached}
    assert any("untrusted" in word for word in words if word)
