import re
from pathlib import Path

import pytest

from envoy_flask.db.states import MOVES, CallState, check_move


def test_the_manual_draws_every_move_and_no_other():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    drawn = [
        (before, tuple(after.split(" | ")))
        for before, after in re.findall(r"^\w* +(\w+) +→ (.*)$", page, re.MULTILINE)
    ]
    allowed = [(a or "new", b) for moves in MOVES.values() for a, b in moves.items()]
    assert drawn == allowed


def test_moves_name_only_states_and_reach_them_all():
    for states, moves in MOVES.items():
        assert {state for after in moves.values() for state in after} == set(states)


def test_an_outcome_is_final():
    with pytest.raises(RuntimeError, match="from ok to queued"):
        check_move("ok", CallState.QUEUED)
