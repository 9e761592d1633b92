"""The job "run this attempt". Its row is written only while its lease holds."""

from contextlib import suppress
from typing import cast

from sqlalchemy.orm import Session

from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.chats.services import ChatServices
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.replay import Attempt, Replay
from envoy_flask.db.transactions import Superseded
from envoy_flask.evals.asking import Cancelled, Meter
from envoy_flask.evals.planning import Plan, SideName
from envoy_flask.evals.playing import play
from envoy_flask.evals.reports import Played
from envoy_flask.evals.versions import unsaved_chat
from envoy_flask.jobs.job import MAX_RESTARTS, Job
from envoy_flask.jobs.leases import Lease
from envoy_flask.jobs.sweep import passed
from envoy_flask.providers.messages import Usage
from envoy_flask.usage import charging


def run_attempt(services: ChatServices, job: Job) -> None:
    lease = Lease(job, services.settings.lease_seconds)
    with suppress(Superseded):
        with services.store.write() as session:
            row = _locked(session, job)
            if row.status != "queued":
                return
            row.status = "running"
            lease.take(row, database_now(session))
            replay = session.get_one(Replay, row.replay_id)
        with services.leases.tending(lease):
            plan, played = Plan.model_validate(replay.plan), None
            version = plan.version(row.case_key, cast(SideName, row.side))
            with suppress(Cancelled):
                meter = _StoredMeter(services, replay, lease)
                played = play(plan.cases[row.case_key], version, meter, lease.cancel)
            with services.store.write() as session:
                if lease.holds(row := _locked(session, job)):
                    _release(row, played)


def recover_attempt(services: ChatServices, job: Job) -> None:
    """For one whose lease has run out. It starts over, since nothing that it did has an effect."""
    charging.warm_up()
    with services.store.write() as session:
        row = _locked(session, job)
        if row.status != "running" or not passed(row.lease_until, database_now(session)):
            return
        meter = _StoredMeter(services, session.get_one(Replay, row.replay_id), Lease(job, 0))
        meter.charge(session, row.model, Usage(row.input_estimate, 0), estimated=True, free=False)
        row.input_estimate, row.deaths = 0, row.deaths + 1
        lost = Played(outcome="error", error_kind="internal", error="It broke off again and again.")
        _release(row, lost if row.deaths > MAX_RESTARTS else None)


def _locked(session: Session, job: Job) -> Attempt:
    if (row := session.get(Attempt, job.id, with_for_update=True)) is None:
        raise Superseded
    return row


def _release(row: Attempt, played: Played | None) -> None:
    """Without a result it goes back to the queue."""
    row.status, row.result = ("done", played.model_dump()) if played else ("queued", None)
    row.end_lease()


class _StoredMeter(Meter):
    """Also keeps the attempt's row up to date, for other steps' caps and for the report."""

    def __init__(self, services: ChatServices, replay: Replay, lease: Lease) -> None:
        super().__init__(services, unsaved_chat(replay.owner, replay.user_id, replay.user_name))
        self._lease = lease

    def reserve(self, session: Session, choice: OfferedModel, tokens: int) -> None:
        if not self._lease.holds(row := _locked(session, self._lease.job)):
            raise Superseded
        super().reserve(session, choice, tokens)
        row.input_estimate = 0 if choice.model.demo else tokens

    def charge(
        self, session: Session, model: str, usage: Usage, *, estimated: bool, free: bool
    ) -> None:
        row = _locked(session, self._lease.job)
        self.tokens, self.cost = row.tokens, row.cost
        super().charge(session, model, usage, estimated=estimated, free=free)
        row.tokens, row.cost = self.tokens, self.cost
        if row.lease_token == self._lease.token:
            row.input_estimate = 0
