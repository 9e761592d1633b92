"""The CPU of an allowed write: against ctrlrun's, and after a long history. The two take turns."""

import gc
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from sqlalchemy import insert, select

from benchmarks.speed.figures import print_table, spread
from benchmarks.speed.shop import Shop
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.call import Call

_CTRLRUN = Path(__file__).parents[2] / ".venv-ctrlrun" / "bin" / "python"
_ROUNDS, _CALLS_A_ROUND, _HISTORY = 15, 20, 100_000


async def run() -> None:
    with ExitStack() as stack:
        peer = _ctrlrun(stack)
        rows = [_compared("ctrlrun, then `envoy.call`", peer, _timer(Shop(stack).call_from_python))]
        for way, call in (("`envoy.call`", Shop.call_from_python), ("MCP", Shop.call_over_mcp)):
            new, old = Shop(stack), Shop(stack)
            call(old)
            _repeat_its_call(old, _HISTORY)
            timers = (_timer(partial(call, shop)) for shop in (new, old))
            rows.append(_compared(f"{way} at first, then after {_HISTORY:,} calls", *timers))
    print_table(["CPU of an allowed write", "first, ms", "second, ms", "ratio"], rows)


def _ctrlrun(stack: ExitStack) -> Callable[[], float]:
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    command = [_CTRLRUN, Path(__file__).parent / "apps" / "ctrlrun_refunds.py"]
    pipe = subprocess.PIPE
    peer = stack.enter_context(
        subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True)
    )

    def seconds() -> float:
        print(_CALLS_A_ROUND, file=peer.stdin, flush=True)
        if not (answer := peer.stdout and peer.stdout.readline()):
            sys.exit("The ctrlrun process has ended.")
        return float(answer)

    return seconds


def _timer(call: Callable[[], None]) -> Callable[[], float]:
    def seconds() -> float:
        gc.collect(0)
        started = time.process_time()
        for _ in range(_CALLS_A_ROUND):
            call()
        return time.process_time() - started

    return seconds


def _repeat_its_call(shop: Shop, times: int) -> None:
    with shop.store.write() as session:
        row = session.execute(select(Call.__table__)).mappings().one()
        for _ in range(times // 1000):
            session.execute(insert(Call), [{**row, "id": new_id()} for _ in range(1000)])


def _compared(name: str, *timers: Callable[[], float]) -> Sequence[str]:
    _warm_up, *rounds = (
        [1000 * seconds() / _CALLS_A_ROUND for seconds in timers] for _ in range(_ROUNDS + 1)
    )
    first, second = (median(each) for each in zip(*rounds, strict=True))
    return name, f"{first:.2f}", f"{second:.2f}", spread((b / a for a, b in rounds), 2)
