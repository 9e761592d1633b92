"""Hints and drafts between processes."""

import signal

from hypothesis import given, settings
from hypothesis import strategies as st

from envoy_flask.jobs.scaled.relay import (
    FORGET_SECONDS,
    REMINDER_SECONDS,
    DraftPublisher,
    DraftSubscriber,
)
from envoy_flask.live.drafts import Draft
from tests.support.host import Site
from tests.support.provider_server import Reply
from tests.support.waiting import until

FRAMES = st.lists(st.tuples(st.text(max_size=3), st.text(max_size=3), st.booleans()), max_size=30)


@settings(derandomize=True, deadline=None, database=None)
@given(FRAMES)
def test_mirror_shows_only_a_true_beginning_and_heals_after_any_loss(frames):
    draft, mirrored = Draft("chat", 1, 1), {}
    source, mirror = DraftPublisher({"chat": draft}), DraftSubscriber(mirrored)
    now = 0.0
    for text, reasoning, is_lost in frames:
        draft.text.append(text)
        draft.reasoning.append(reasoning)
        pieces = source.news(now := now + 0.25)
        if not is_lost:
            source.start_over(mirror.take(pieces, now))
        if copy := mirrored.get("chat"):
            assert "".join(draft.text).startswith("".join(copy.text))
            assert "".join(draft.reasoning).startswith("".join(copy.reasoning))
    for _ in range(2):
        now += REMINDER_SECONDS
        source.start_over(mirror.take(source.news(now), now))
    assert mirrored["chat"].columns() == draft.columns()


def test_mirror_ignores_an_earlier_attempt_and_forgets_a_silent_draft():
    mirrored = {}
    mirror = DraftSubscriber(mirrored)
    mirror.take(DraftPublisher({"chat": Draft("chat", 1, 2, ["New"])}).news(0), 0)
    mirror.take(DraftPublisher({"chat": Draft("chat", 1, 1, ["Old and longer"])}).news(1), 1)
    assert mirrored["chat"].text == ["New"]
    mirror.forget_silent(FORGET_SECONDS)
    assert not mirrored


def test_tokens_of_one_frame_go_as_one_piece():
    draft = Draft("chat", 1, 1, ["a", "b", "c"])
    source = DraftPublisher({"chat": draft})
    assert [piece.text for piece in source.news(0)] == ["abc"]
    assert source.news(0.05) == []


def test_draft_reaches_a_web_process_that_joins_late_or_loses_redis(scaled, provider, redis):
    api = scaled.sweeper().api()
    provider.script(reply := Reply(["One, ", "two", "."], pause_after=2))
    api.send(chat_id := api.new_chat())
    assert reply.paused.wait(30)
    web = scaled.web().rt
    web.bus.shown_chats, drafts = lambda: {chat_id}, web.drafts

    def text():
        return "".join(draft.text) if (draft := drafts.get(chat_id)) else None

    until(lambda: text() == "One, two")
    redis.stop(signal.SIGKILL)
    until(lambda: text() is None)
    redis.start()
    until(lambda: text() == "One, two")


def test_redis_that_hangs_holds_up_no_request_and_is_noticed(scaled, redis):
    scaled.sweeper()
    site = scaled.web()
    assert site.api().ask()["messages"][-1]["text"] == "OK."
    until(lambda: not site.rt.bus.delayed)
    redis.process.send_signal(signal.SIGSTOP)
    assert site.api().ask()["messages"][-1]["text"] == "OK."
    until(lambda: site.rt.bus.delayed)
    redis.process.send_signal(signal.SIGCONT)
    until(lambda: not site.rt.bus.delayed)


def test_two_installations_on_one_redis_do_not_hear_each_other(scaled, postgres, postgres_template):
    speaker, listener = scaled.web(), scaled.web()
    stranger = Site(postgres.create_database(like=postgres_template), scaled.config)
    heard = []
    listener.rt.bus.listen(lambda topic, key: heard.append(key))
    try:
        stranger.rt.start()

        def both_speak():
            stranger.rt.bus.publish("chat", "theirs")
            speaker.rt.bus.publish("chat", "ours")
            return len(heard) > 10

        until(both_speak)
        assert set(heard) == {"ours"}
        assert stranger.rt.bus.installation.name() != speaker.rt.bus.installation.name()
    finally:
        stranger.close()
