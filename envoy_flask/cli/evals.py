"""`eval`: replay the cases here and now, for CI. It stores nothing but the tokens that it used."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import click

from envoy_flask.catalog.configuration import load_configuration
from envoy_flask.catalog.exchange import edits_from
from envoy_flask.cli import pass_runtime
from envoy_flask.errors import BadInput
from envoy_flask.evals import planning
from envoy_flask.evals.asking import Meter
from envoy_flask.evals.playing import play
from envoy_flask.evals.reports import Played, Side, report
from envoy_flask.evals.versions import unsaved_chat
from envoy_flask.jobs.job import REPLAY_THREADS
from envoy_flask.person import Person
from envoy_flask.providers.base import Cancel
from envoy_flask.runtime import Runtime
from envoy_flask.usage.caps import dollars

_UNJUDGED = 3
"""The exit status. Click uses 2 for a mistyped command."""


@click.command("eval")
@click.argument("assistant", required=False)
@click.option("--as", "admin", metavar="USER", required=True, help="The admin whose caps apply.")
@click.option("--file", type=click.File("rb"), help="Try this export file, without importing it.")
@click.option(
    "--repeats", default=planning.DEFAULT_REPEATS, show_default=True, help="Of each case."
)
@pass_runtime
def command(
    rt: Runtime, assistant: str | None, admin: str, file: BinaryIO | None, repeats: int
) -> None:
    """Replay the cases of ASSISTANT, or all. No tool runs.

    Exits 1 if a case fails, and otherwise 3 if a provider's failure or a cap left one unjudged.
    """
    person = rt.host.load(admin)
    if person is None or not person.is_admin:
        raise BadInput(f"--as must name an admin, and {admin!r} is not one.")
    if file:
        tried = planning.drafted(rt.chats, person, edits_from(file.read()))
    else:
        tried = load_configuration(rt.catalog, person.owner)
    cases = planning.cases_of(tried, [assistant] if assistant else list(tried.assistants))
    plan = planning.plan_of(rt.chats, person, cases, {"saved": tried}, repeats)
    click.echo(f"{len(plan.attempts)} attempts, for about {_spelt(plan.tokens, plan.cost)}.")
    found = report("", plan, _play_all(rt, person, plan))
    for case in found.cases:
        assert case.saved
        click.echo(f"{case.outcome} {case.key} ({case.saved.passed} of {repeats} passed)")
        for line in _details(case.saved):
            # A model's words must not steer the terminal.
            click.echo("  " + "".join(each if each.isprintable() else " " for each in line))
    counts = f"{found.passed} passed, {found.failed} failed, {found.errors} not judged"
    click.echo(f"{counts}. It took {_spelt(found.tokens, found.cost)}.")
    if found.passed < len(cases):
        raise SystemExit(1 if found.failed else _UNJUDGED)


def _play_all(rt: Runtime, person: Person, plan: planning.Plan) -> list[Played]:
    cancels = [Cancel() for _ in plan.attempts]

    def attempt(place: tuple[str, planning.SideName], cancel: Cancel) -> Played:
        meter = Meter(rt.chats, unsaved_chat(person.owner, person.id, person.name))
        return play(plan.cases[place[0]], plan.version(*place), meter, cancel)

    # With no rows, its attempts could not see what the others are about to spend of a cap.
    threads = 1 if rt.store.config(person.owner).has_budgets else REPLAY_THREADS
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(attempt, plan.attempts, cancels))
        finally:
            for cancel in cancels:
                cancel.set()


def _details(side: Side) -> list[str]:
    lines = [attempt.error for attempt in side.attempts if attempt.error]
    failed = [attempt for attempt in side.attempts if attempt.outcome == "failed"]
    lines = list(dict.fromkeys([*lines, *(why for each in failed for why in each.reasons)]))
    for first in failed[:1]:
        for call in first.calls:
            lines.append(f"called: {call.tool} {json.dumps(call.arguments, ensure_ascii=False)}")
        lines += [f"said: {reply}" for reply in first.replies]
    return lines


def _spelt(tokens: int, cost: float | None) -> str:
    return f"{tokens:,} tokens ({'price unknown' if cost is None else dollars(cost)})"
