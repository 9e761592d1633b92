"""The CPU that is paid once a turn, against the last release's. The two servers take turns."""

import asyncio
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.speed.figures import print_table, spread
from benchmarks.speed.markdown import tokens
from benchmarks.speed.processes import ROOT
from benchmarks.speed.provider import Reply
from benchmarks.speed.servers import Envoy

_VERSION, _COMMIT = "0.2.0", "fee14d445f619e76cb967f107743ee27a16f7160"
_ROUNDS, _CHATS_A_ROUND = 7, 20
# A new page's access is checked again within a second, which is no part of a turn.
_SETTLING_SECONDS = 1.5


async def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", _COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        async with Envoy(code=Path(folder)) as old, Envoy() as new:
            _warm_up, *rounds = [(await _turns(old), await _turns(new)) for _ in range(_ROUNDS + 1)]
    medians = (f"{median(each):.1f}" for each in zip(*rounds, strict=True))
    ratios = spread((now / then for then, now in rounds), 2)
    head = ["", f"{_VERSION}, ms", "now, ms", "ratio"]
    print_table(head, [["CPU of a turn of one token", *medians, ratios]])


async def _turns(server: Envoy) -> float:
    """The milliseconds of CPU for each. Each is in a new chat, whose page is open."""
    tabs = [await server.open_chat(user) for user in range(_CHATS_A_ROUND)]
    await asyncio.sleep(_SETTLING_SECONDS)
    before = server.cpu_seconds()
    for tab in tabs:
        if (await tab.ask(Reply(tokens(1)))).lost:
            raise RuntimeError("A reply did not reach its page.")
    used = server.cpu_seconds() - before
    for tab in tabs:
        tab.close()
    return 1000 * used / _CHATS_A_ROUND
