import threading
from decimal import Decimal

import pytest

from envoy_flask import Ask, Diff, ToolContext, tool
from envoy_flask.calls import deciding, reporting
from envoy_flask.chats import commands, detaching, sending, sharing, stopping
from envoy_flask.errors import Conflict, Missing, NotAllowed
from envoy_flask.testing import Harness, User

LEAD = User("lead", ["lead"])
LARGE, SMALL = {"amount": "900"}, {"amount": "5"}


class Desk:
    def __init__(self):
        self.paid, self.balance, self.during = [], 1000, lambda ctx: None

    def tools(self):
        def pay(ctx: ToolContext, amount: Decimal) -> str:
            """Pay."""
            self.during(ctx)
            self.paid.append(amount)
            return "Receipt R-7731"

        def large(ctx, args):
            return Ask("Large.", "lead") if Decimal(args["amount"]) > 500 else False

        def preview(ctx, args):
            return [Diff("Balance", self.balance, 0)]

        return [
            tool(pay, consent=large, serial=lambda *_: "till", preview=preview),
            tool(pay, name="fetch", consent=large, returns="untrusted"),
        ]


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def envoy(tmp_path, desk):
    harness = Harness.in_folder(tmp_path, tools=desk.tools())
    yield harness
    harness.close()


@pytest.fixture
def call(envoy):
    return envoy.call("pay", LARGE).detach()


def last_request(envoy):
    return envoy.model.requests[-1].messages


def copy_of(envoy, chat):
    chat.act(sharing.share, chat.id, "role:lead")
    with envoy.app.app_context():
        copy_id = sharing.copy(envoy.rt.chats, envoy.person(LEAD), chat.id, "api")
    return type(chat)(envoy, copy_id, LEAD)


def test_outcome_comes_as_a_note_and_history_stays(envoy, desk, call):
    chat, before = call.chat, last_request(envoy)
    assert (chat.state, call.status) == ("idle", "pending")
    assert "has not run" in before[-1].exchanges[0].result.text

    call.detach().approve(by=LEAD)
    assert (call.status, desk.paid, len(envoy.model.requests)) == ("ok", [900], 2)
    chat.send("Well?")
    told = last_request(envoy)
    assert told[:2] == before
    assert "It has ended: ok" in told[-1].text
    assert "R-7731" in told[-1].text

    chat.act(sending.answer_again, chat.id, 2)
    chat.wait()
    assert last_request(envoy) == told
    chat.send("Thanks.")
    assert last_request(envoy)[: len(told)] == told
    assert last_request(envoy)[-1].text == "Thanks."


def test_only_the_requester_carries_on_and_only_while_others_decide(envoy):
    call = envoy.call("pay", LARGE)
    with pytest.raises(NotAllowed):
        call.chat.act(detaching.detach, call.id, by=LEAD)
    with pytest.raises(Conflict, match="decided already"):
        call.decline().detach()
    envoy.rule("pay", consent="always")
    with pytest.raises(Conflict, match="waits for you"):
        envoy.call("pay", LARGE).detach()


def test_same_write_is_not_made_twice(envoy, desk, call):
    again = call.chat.call("pay", {"amount": "900.00"})
    assert again.status == "denied"
    assert "already waits" in again.model_text
    call.approve(by=LEAD)
    assert call.chat.call("pay", LARGE).status == "pending"
    assert desk.paid == [900]


def test_later_turn_is_not_held_up_and_hears_within_the_turn(envoy, call):
    assert call.chat.call("pay", SMALL).status == "ok"
    other = call.chat.call("pay", {"amount": "600"})
    call.decline("Too much.", by=LEAD)
    assert call.chat.state == "waiting"
    other.approve(by=LEAD)
    assert "Too much." in last_request(envoy)[-1].exchanges[0].result.text


def test_call_behind_it_in_its_step_keeps_its_place(envoy, desk):
    envoy.model.say("", ("pay", LARGE), ("pay", SMALL))
    chat = envoy.chat().send("Pay both.")
    first = chat.calls[0].detach()
    assert chat.call("pay", {"amount": "7"}).status == "ok"
    first.approve(by=LEAD)
    assert desk.paid == [7, 900, 5]


def test_stop_leaves_it_and_withdraw_ends_it(call):
    later = call.chat.call("pay", {"amount": "600"})
    call.chat.stop()
    assert (call.status, later.status) == ("pending", "declined")
    assert call.decline().status == "declined"


def test_running_call_outlasts_stop_and_keeps_its_chat(envoy, desk, call):
    chat, release, seen = call.chat, threading.Event(), []
    chat.call("pay", {"amount": "600"})
    desk.during = lambda ctx: seen.append(release.wait(30))
    chat.act(deciding.decide, call.id, True, by=LEAD)
    chat.until(lambda: call.status == "running")
    chat.act(stopping.stop, chat.id)
    assert chat.state == "idle"
    with pytest.raises(Conflict, match="still running"):
        chat.act(commands.delete, chat.id)
    release.set()
    chat.wait()
    assert call.status == "ok"


def test_untrusted_result_marks_the_chat_once_the_model_reads_it(envoy):
    call = envoy.call("fetch", LARGE).detach()
    call.approve(by=LEAD)
    assert call.chat.mark is None
    assert call.chat.call("pay", SMALL).status == "pending"
    assert call.chat.mark == "the result of fetch"


def test_call_that_goes_back_to_its_requester_leaves_the_chat_free(envoy):
    envoy.rule("pay", consent="always")
    call = envoy.call("pay", LARGE).approve().detach().approve({"amount": "800"}, by=LEAD)
    assert (call.status, call.chat.state, call.chat._row().meanwhile) == ("pending", "idle", "asks")
    assert call.approve().status == "ok"
    call.chat.send("Well?")
    assert "A person changed the arguments" in last_request(envoy)[-1].text


def test_unknown_outcome_and_its_resolution_are_both_told(envoy, desk, call):
    desk.during = lambda ctx: 1 / 0
    assert call.approve(by=LEAD).status == "unknown"
    call.chat.send("Well?")
    assert "It has ended: unknown" in last_request(envoy)[-1].text
    call.chat.act(reporting.resolve, call.id, True, "")
    call.chat.send("And now?")
    assert "took effect" in last_request(envoy)[-1].text
    assert "took effect" not in str(last_request(envoy)[:-1])


def test_its_turn_stays_and_a_copy_or_a_deletion_runs_nothing(envoy, desk, call):
    chat = call.chat
    for discard in (sending.answer_again, commands.delete_turn):
        with pytest.raises(Conflict, match="still open"):
            chat.act(discard, chat.id, 1)
    copy = copy_of(envoy, chat)
    assert [each.status for each in copy.calls] == ["declined"]
    copy.send("Well?")
    assert "It has ended: declined" in last_request(envoy)[-1].text

    chat.act(commands.delete, chat.id)
    with pytest.raises(Missing):
        chat.act(deciding.decide, call.id, True, by=LEAD)
    assert desk.paid == []


def test_model_of_a_copy_hears_the_same_news_in_the_same_places(envoy, desk, call):
    def heard(chat):
        chat.send("And now?")
        return [each.text for each in last_request(envoy)]

    desk.during = lambda ctx: 1 / 0
    chat = call.chat.send("Anything else?")
    call.approve(by=LEAD)
    chat.send("Well?")
    chat.act(reporting.resolve, call.id, True, "")
    copy = copy_of(envoy, copy_of(envoy, chat))
    told = heard(copy)
    assert "It has ended: unknown" in told[-3]
    assert "took effect" in told[-1]
    assert told == heard(chat)


@pytest.mark.parametrize("discard", [sending.answer_again, commands.delete_turn])
def test_outcome_is_heard_though_the_last_reply_is_discarded(envoy, call, discard):
    chat = call.chat.send("Anything else?")
    call.approve(by=LEAD)
    chat.act(discard, chat.id, 2)
    if discard is commands.delete_turn:
        chat.send("Well?")
    chat.wait()
    assert str(last_request(envoy)).count("It has ended: ok") == 1
