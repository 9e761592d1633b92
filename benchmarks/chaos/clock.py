"""An automation whose schedule comes due again and again while the faults strike."""

import json
import threading
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select, update

from benchmarks.chaos.people import Api
from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.db.tables.automation import Automation
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.chat import Chat

_ORDERS = [["look", {"intent": "schedule", "amount": 1}]]
_SECONDS = 3


class Clock:
    def __init__(self, api: Api, store: Store) -> None:
        self._store = store
        self.fewest = self.most = 0
        """How often it came due. A commit that raised may have gone through."""
        automation = {
            "assistant": "chaos",
            "message": json.dumps(_ORDERS),
            "schedule": "0 0 29 2 *",
        }
        api.ask("admin", "PUT", "/assistants/chaos", {"toolset": "chaos"})
        api.ask("admin", "PUT", "/automations/chaos", automation)

    def tick_until(self, done: threading.Event) -> None:
        while not done.wait(_SECONDS):
            now = utc_now()
            later = now + timedelta(hours=1)
            # Faults that fail three runs in a row pause it, and a pause drops a time that is due.
            resume = update(Automation).where(Automation.paused)
            resume = resume.values(paused=False, failures=0, next_at=later + timedelta(hours=1))
            due = update(Automation).where(Automation.next_at > later).values(next_at=now)
            with suppress(*OUTAGES):
                with self._store.write() as session:
                    self.fewest -= len(session.execute(resume.returning(Automation.key)).all())
                    count = len(session.execute(due.returning(Automation.key)).all())
                    self.most += count
                self.fewest += count

    def allows(self, runs: int) -> bool:
        with self._store.read() as session:
            is_paused = session.scalars(select(Automation.paused)).one()
        return self.fewest - is_paused <= runs <= self.most

    def runs(self) -> tuple[list[str], bool]:
        """Their chats, and whether another is still due."""
        with self._store.read() as session:
            chats = session.scalars(select(Chat.id).filter_by(automation="chaos")).all()
            due = select(Automation.key).where(Automation.next_at <= utc_now())
            return list(chats), session.scalar(due) is not None
