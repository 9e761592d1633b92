"""Starting, stopping and reading a stored replay."""

from collections.abc import Sequence

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from envoy_flask.chats.services import ChatServices
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.replay import Attempt, Replay
from envoy_flask.errors import LimitReached, Missing
from envoy_flask.evals.planning import DEFAULT_REPEATS, Draft, Plan, plan, require_admin
from envoy_flask.evals.reports import Played, Report, report
from envoy_flask.jobs.job import REPLAY_THREADS, Job
from envoy_flask.person import Person

MAX_RUNNING = 3
_IS_RUNNING = exists().where(Attempt.replay_id == Replay.id, Attempt.status != "done")


def start(
    services: ChatServices,
    person: Person,
    assistant: str | Sequence[str],
    draft: Draft | None = None,
    repeats: int = DEFAULT_REPEATS,
) -> str:
    """The replay's id. A second press, while the same replay runs, gets that one's."""
    made = plan(services, person, assistant, draft, repeats)
    stored, replay_id = made.model_dump(), new_id()
    ids = [new_id() for _ in made.attempts]
    whose = {"owner": person.owner, "user_id": person.id}
    with services.store.write() as session:
        advisory_lock(session, f"replays:{person.id}")
        running = session.scalars(select(Replay).filter_by(**whose).where(_IS_RUNNING)).all()
        if same := next((each for each in running if each.plan == stored), None):
            return same.id
        if len(running) >= MAX_RUNNING:
            raise LimitReached(f"You have {MAX_RUNNING} replays running. Stop one, or wait.")
        session.add(Replay(id=replay_id, user_name=person.name, plan=stored, **whose))
        session.flush()
        for position, (case, side) in enumerate(made.attempts):
            place = {"replay_id": replay_id, "position": position, "case_key": case, "side": side}
            session.add(Attempt(id=ids[position], model=made.version(case, side).model, **place))
    # One more than there is room for, so that the first to end has the sweep bring the rest.
    for attempt_id in ids[: REPLAY_THREADS + 1]:
        services.dispatch(Job("replay", attempt_id, replay_id, "", person.id, person.owner))
    return replay_id


def stop(services: ChatServices, person: Person, replay_id: str) -> None:
    """What has ended is kept. The jobs that are under way notice that their lease is gone."""
    with services.store.write() as session:
        _found(session, person, replay_id)
        unfinished = update(Attempt).filter_by(replay_id=replay_id).where(Attempt.status != "done")
        result = Played(outcome="stopped").model_dump()
        session.execute(unfinished.values(status="done", result=result))


def read(services: ChatServices, person: Person, replay_id: str) -> Report:
    with services.store.read() as session:
        made = Plan.model_validate(_found(session, person, replay_id).plan)
        its = select(Attempt).filter_by(replay_id=replay_id).order_by(Attempt.position)
        attempts = [
            Played.model_validate(
                (row.result or {"outcome": "running"}) | {"tokens": row.tokens, "cost": row.cost}
            )
            for row in session.scalars(its)
        ]
    return report(replay_id, made, attempts)


def _found(session: Session, person: Person, replay_id: str) -> Replay:
    require_admin(person)
    replay = session.get(Replay, replay_id)
    if replay is None or replay.owner != person.owner:
        raise Missing("There is no such replay. Replays are kept for a week.")
    return replay
