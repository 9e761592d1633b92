"""Runs each mode in turn, prints its figures, and exits with 1 if a promise was broken."""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

import click
from sqlalchemy import select

from benchmarks.chaos.app import RULES
from benchmarks.chaos.clock import Clock
from benchmarks.chaos.faults import Faults
from benchmarks.chaos.fleet import MODES, Fleet
from benchmarks.chaos.journal import Journal
from benchmarks.chaos.pauses import Pauser
from benchmarks.chaos.people import AGENT, Api, Json, Requester
from benchmarks.chaos.verdict import OUTCOMES, Verdict
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.token import issue_token
from envoy_flask.person import SHARED_OWNER
from scripts.services import ServiceError

REQUESTERS = [f"user{number}" for number in range(8)]
AGENTS = [name + AGENT for name in REQUESTERS[:2]]
RUSHED = ("spend", "sell", "tip", "move", "wire")
SETTLE_SECONDS = 45
READ_SECONDS = 300

_fork = multiprocessing.get_context("fork")


@click.command()
@click.option("--mode", "modes", type=click.Choice(MODES), multiple=True, default=MODES)
@click.option("--faults", "count", type=click.IntRange(0), default=200, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Fixes the odds, not the timing.")
@click.option("--sabotage", is_flag=True, help="Break the promises on purpose.")
def main(modes: tuple[str, ...], count: int, seed: int, sabotage: bool) -> None:
    """Hit Envoy with random faults while it is in use, and count the promises that it breaks."""
    # The fleet must never find a real installation's settings.
    for name in [name for name in os.environ if name.startswith(("ENVOY_", "CELERY_"))]:
        del os.environ[name]
    os.environ["ENVOY_MODELS"] = "chaos:model"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    held = True
    for mode in modes:
        click.echo(f"\n{mode}: {count} faults, seed {seed}{', sabotaged' if sabotage else ''}")
        process = _fork.Process(target=_run_mode, args=(mode, count, seed, sabotage))
        process.start()
        try:
            process.join()
        finally:
            process.terminate()
        held &= process.exitcode == 0
    sys.exit(0 if held else 1)


def _run_mode(mode: str, count: int, seed: int, sabotage: bool) -> None:
    # Ctrl-C then reaches it once, from its parent, and does not break off the clearing up.
    os.setpgid(0, 0)
    folder = Path(tempfile.mkdtemp(prefix="envoy-chaos-"))
    # PostgreSQL may run as another user.
    folder.chmod(0o711)
    try:
        with ExitStack() as running:
            is_clean = _run(Fleet(mode, folder, sabotage, running), folder, count, seed)
    except ServiceError as error:
        sys.exit(f"Error: {error}")
    if not is_clean:
        sys.exit(f"The log, the journal and the database are in {folder}")
    shutil.rmtree(folder)


def _run(fleet: Fleet, folder: Path, count: int, seed: int) -> bool:
    began = time.monotonic()
    api, journal = _connect(fleet), Journal(folder / "journal")
    faults = Faults(fleet, journal, random.Random(seed))
    people = {name: Requester(name, api, random.Random(f"{seed}{name}")) for name in REQUESTERS}
    done = threading.Event()
    agents = {name: Requester(name, api, random.Random(f"{seed}{name}")) for name in AGENTS}
    clock = Clock(api, fleet.store)
    pauser = Pauser(api, fleet.store, random.Random(seed))
    with ThreadPoolExecutor(len(people) + len(agents) + len(RUSHED) + 2) as pool:
        working = [pool.submit(person.work_until, done) for person in people.values()]
        working += [pool.submit(agent.be_an_agent_until, done) for agent in agents.values()]
        working += [pool.submit(people[REQUESTERS[0]].rush_until, done, name) for name in RUSHED]
        working += [pool.submit(clock.tick_until, done), pool.submit(pauser.pause_until, done)]
        try:
            faults.inject(count)
        finally:
            done.set()
    for future in working:
        future.result()
    give_up = time.monotonic() + SETTLE_SECONDS
    while (runs := clock.runs())[1] and time.monotonic() < give_up:
        faults.restart_the_dead()
        time.sleep(0.5)
    faults.restart_the_dead()
    pauser.resume()
    api.notes.chats |= dict.fromkeys(runs[0], "admin")
    chats = _settle(api, people | {"admin": Requester("admin", api, random.Random(seed))}, faults)
    direct = _direct_calls(fleet, agents)
    journal.read_on()
    verdict = Verdict(journal.lines, api.notes, chats, direct, pauser.pauses)

    _show("faults injected", faults.injected.total())
    for name, number in sorted(faults.injected.items()):
        _show(f"  {name}", number)
    _show("  that hit work in flight", faults.on_work)
    violations = verdict.violations()
    violations["schedules missed or repeated"] = (
        [] if clock.allows(len(runs[0])) else [f"{len(runs[0])} for {clock.most}"]
    )
    for name, found in violations.items():
        _show(name, len(found))
        for each in found[:3]:
            click.echo(f"    {each}")
    click.echo("  evidence")
    without_database = (folder / "log").read_text().count("Error: The database cannot be reached")
    unexplained = max(faults.own_exits - without_database, 0)
    extras = {
        "starts without a database": without_database,
        "scheduled runs": len(runs[0]),
        "unexplained exits": unexplained,
        "seconds": time.monotonic() - began,
    }
    for name, figure in (verdict.evidence() | extras).items():
        _show(f"  {name}", round(figure))
    return not (any(violations.values()) or api.notes.errors or unexplained)


def _connect(fleet: Fleet) -> Api:
    with fleet.store.write() as session:
        users = [*REQUESTERS, "finance", "legal", "admin"]
        tokens = {user: issue_token(session, user, "chaos") for user in users}
        bound = {"owner": SHARED_OWNER, "toolsets": ["chaos"], "trusted": True}
        tokens |= {a: issue_token(session, a.removesuffix(AGENT), a, **bound) for a in AGENTS}
        api = Api(fleet.urls, tokens)
    for _ in range(20):
        if all(api.ask("admin", "PUT", f"/rules/{key}", RULES[key])[0] == 200 for key in RULES):
            return api
        time.sleep(0.5)
    raise ServiceError("The web processes did not start. Their log is in the temporary folder.")


def _settle(api: Api, people: dict[str, Requester], faults: Faults) -> dict[str, Json]:
    """Every chat, once all are idle or the time is up. People only answer what they are asked."""
    chats: dict[str, Json] = {chat_id: {} for chat_id in api.notes.chats}

    def answer(chat_ids: list[str], give_up: float) -> list[str]:
        """Gives those that are not idle."""
        faults.restart_the_dead()
        for chat_id in takewhile(lambda _: time.monotonic() < give_up, chat_ids):
            chats[chat_id] = api.chat(chat_id) or chats[chat_id]
            people[api.notes.chats[chat_id]].answer(chats[chat_id])
        return [key for key in chat_ids if chats[key].get("state") != "idle"]

    # Twice, since a request that sat in a paused process can start a turn after a chat was read.
    for _ in range(2):
        # Reading hundreds of chats is slow, so their time to settle starts after it.
        unsettled = answer(list(chats), time.monotonic() + READ_SECONDS)
        give_up = time.monotonic() + SETTLE_SECONDS
        while unsettled and time.monotonic() < give_up:
            time.sleep(0.5)
            unsettled = answer(unsettled, give_up)
    return chats


def _direct_calls(fleet: Fleet, agents: dict[str, Requester]) -> list[Json]:
    """Each once it has settled. From the database, since no answer may have named it."""
    with fleet.store.read() as session:
        made = session.execute(select(Call.id, Call.user_id).where(Call.direct_id != "")).all()
    calls: dict[str, Json] = {key: {"id": key, "status": "out of reach"} for key, _ in made}
    give_up = time.monotonic() + SETTLE_SECONDS
    # In rounds, so that the time is not used up by waiting for one call after another.
    while made and time.monotonic() < give_up:
        for key, user in made:
            calls[key] = agents[f"{user}{AGENT}"].answer_direct(key) or calls[key]
        left = [row for row in made if calls[row.id]["status"] not in OUTCOMES]
        # One round through hundreds of calls can take all of the time, so progress renews it.
        if len(left) < len(made):
            give_up = time.monotonic() + SETTLE_SECONDS
        made = left
        time.sleep(0.5)
    return list(calls.values())


def _show(name: str, number: int) -> None:
    click.echo(f"  {name:34}{number:6}")


if __name__ == "__main__":
    main()
