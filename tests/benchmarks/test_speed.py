"""The harness itself: it has to notice a token that is lost, and a server that falls behind."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import pytest

if sys.platform != "linux":
    pytest.skip("The benchmark needs Linux", allow_module_level=True)

from benchmarks.speed.chart import draw
from benchmarks.speed.crowd import Stretch
from benchmarks.speed.markdown import SHAPES, TOKEN_NUMBER, tokens
from benchmarks.speed.provider import Reply
from benchmarks.speed.servers import Envoy
from envoy_flask.live.markdown import render_markdown

HELD = Stretch(100, 5000, 90, 80, 200, 180, 20, 1, 0)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_token_can_be_told_apart_once_it_is_rendered(shape):
    html = render_markdown("".join(tokens(600, shape)))
    assert set(map(int, TOKEN_NUMBER.findall(html))) == set(range(600))


def test_tokens_that_never_show_are_counted_as_lost():
    async def ask():
        async with Envoy() as server:
            tab = await server.open_chat()
            return await tab.ask(Reply(["w0", " unnumbered", " w2"])), tab.delays

    # On a thread of its own, as the harness keeps the thread that runs it to one core.
    with ThreadPoolExecutor() as pool:
        turn, delays = pool.submit(asyncio.run, ask()).result()
    assert (turn.lost, len(delays)) == (1, 2)


def test_streams_are_held_only_if_they_are_both_prompt_and_whole():
    assert HELD.is_held
    assert not replace(HELD, p95_ms=251).is_held
    assert not replace(HELD, tokens_per_second=4000).is_held


def test_chart_has_a_line_for_each_server_in_each_panel():
    stairs = {name: [HELD, replace(HELD, streams=150, p95_ms=9000)] for name in "ABC"}
    lines = ElementTree.fromstring(draw(stairs)).findall("{*}polyline")
    assert len(lines) == 3 * len(stairs)
