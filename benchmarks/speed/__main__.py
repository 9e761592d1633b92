"""Runs the parts one after another, and prints their figures as Markdown."""

import asyncio
import gc
import os
import platform
import re
import resource
import subprocess
import time
from collections.abc import Callable, Coroutine
from importlib.metadata import version
from pathlib import Path

import click
import psutil

from benchmarks.speed import (
    compare,
    gate,
    growth,
    neighbours,
    overheads,
    reach,
    release,
    rules,
    scaled,
    trial,
)
from benchmarks.speed.processes import CORES, HARNESS_CORE
from benchmarks.speed.servers import CHAINLIT

PARTS = (
    "compare",
    "reach",
    "overheads",
    "release",
    "turns",
    "growth",
    "gate",
    "neighbours",
    "rules",
    "trial",
    "scaled",
)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--repeats", default=2, type=click.IntRange(1), help="Of `compare` and `reach`.")
@click.option("--chart", type=click.Path(path_type=Path), help="Where `compare` draws its SVG.")
def main(parts: tuple[str, ...], repeats: int, chart: Path | None) -> None:
    """Measure Envoy on this machine. With no PARTS, all of them."""
    if len(CORES) < 2:
        raise click.ClickException("This needs two cores: one for the server, one for its load.")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.sched_setaffinity(0, {HARNESS_CORE})
    # A collection in this process would look like a delay in the server.
    gc.disable()
    runs: dict[str, Callable[[], Coroutine[None, None, None]]] = {
        "compare": lambda: compare.run(repeats, chart),
        "reach": lambda: reach.run(repeats),
        "overheads": overheads.run,
        "release": release.run,
        "turns": reach.run_turns,
        "growth": growth.run,
        "gate": gate.run,
        "neighbours": neighbours.run,
        "rules": rules.run,
        "trial": trial.run,
        "scaled": scaled.run,
    }
    print(_machine(), end="\n\n")
    for part in parts or PARTS:
        print(f"## {part} (load average {os.getloadavg()[0]:.1f})\n", flush=True)
        started = time.monotonic()
        asyncio.run(runs[part]())
        gc.collect()
        print(f"It took {time.monotonic() - started:.0f} s.\n")


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ask = "from importlib.metadata import version; print(version('chainlit'))"
    chainlit = subprocess.check_output([CHAINLIT / "python", "-c", ask], text=True).strip()
    return (
        f"{model[1] if model else platform.machine()}, {len(CORES)} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, Linux {platform.release()}, "
        f"Python {platform.python_version()}, anthropic {version('anthropic')}, "
        f"gunicorn {version('gunicorn')}, Chainlit {chainlit}"
    )


main()
