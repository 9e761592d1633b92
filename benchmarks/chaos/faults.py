"""Kills, pauses, restarts and a bad network, each aimed at when a tool or the model has moved."""

import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks.chaos.fleet import LEASE_SECONDS, Fleet, Member
from benchmarks.chaos.journal import Journal
from scripts.services import Service
from scripts.tcp_proxy import TcpProxy

_GAP_SECONDS = (0.5, 1.5)
_AT_ONCE = 2


@dataclass(frozen=True)
class Fault:
    name: str
    target: Member | Service | TcpProxy
    strike: Callable[[], None]
    """Returns once the target is on its way back."""


class Faults:
    def __init__(self, fleet: Fleet, journal: Journal, rng: random.Random) -> None:
        self._fleet, self._journal, self._rng = fleet, journal, rng
        self._under_way: dict[Member | Service | TcpProxy, Future[None]] = {}
        self.injected: Counter[str] = Counter()
        self.on_work = 0
        """Those whose target was in a tool or a reply. For a service: when any process was."""
        self.own_exits = 0

    def inject(self, count: int) -> None:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            while self.injected.total() < count:
                time.sleep(self._rng.uniform(*_GAP_SECONDS))
                while self._count_under_way() >= _AT_ONCE:
                    time.sleep(0.05)
                self.restart_the_dead()
                line = self._journal.next_line(patience=3)
                fault = self._choose(line.group if line else None)
                hit = [fault.target] if isinstance(fault.target, Member) else self._fleet.members
                self.on_work += bool(self._journal.in_flight({member.group for member in hit}))
                self._under_way[fault.target] = pool.submit(fault.strike)
                self.injected[fault.name] += 1
        self._count_under_way()

    def restart_the_dead(self) -> None:
        """As a supervisor would. A worker that starts while the database is away gives up."""
        for member in self._fleet.members:
            if member not in self._under_way and not member.process.is_alive():
                self.own_exits += 1
                member.start()

    def _count_under_way(self) -> int:
        for target, future in self._under_way.copy().items():
            if future.done():
                self._under_way.pop(target).result()
        return len(self._under_way)

    def _choose(self, busy_group: int | None) -> Fault:
        rng, fleet = self._rng, self._fleet
        free = [member for member in fleet.members if member not in self._under_way]
        busy = [member for member in free if member.group == busy_group]
        member = rng.choice(busy if busy and rng.random() < 0.8 else free)
        long, short = rng.uniform(1, 2.2) * LEASE_SECONDS, rng.uniform(0.1, 1)
        odds = {
            Fault(f"kill -9 {member.name}", member, lambda: _kill(member)): 55,
            Fault(f"pause {member.name}", member, lambda: _pause(member, long)): 20,
            Fault(f"SIGTERM {member.name}", member, lambda: _drain(member)): 7,
        }
        if (pg := fleet.postgres) and pg not in self._under_way:
            odds[Fault("restart PostgreSQL", pg, lambda: _restart(pg, signal.SIGINT, short))] = 4
            odds[Fault("crash PostgreSQL", pg, lambda: _restart(pg, signal.SIGQUIT, short))] = 4
        if (net := fleet.network) and net not in self._under_way:
            odds[Fault("silence the connections", net, net.silence)] = 5
            odds[Fault("lose answers to COMMIT", net, lambda: _lose_commits(net))] = 8
            odds[Fault("add 50 ms of latency", net, lambda: _delay(net, long))] = 4
        if (redis := fleet.redis) and redis not in self._under_way:
            odds[Fault("kill -9 Redis", redis, lambda: _restart(redis, signal.SIGKILL, short))] = 8
            odds[Fault("pause Redis", redis, lambda: _pause_service(redis, long))] = 4
        return rng.choices(list(odds), list(odds.values()))[0]


def _kill(member: Member) -> None:
    member.kill()
    member.start()


def _pause(member: Member, seconds: float) -> None:
    member.signal(signal.SIGSTOP)
    time.sleep(seconds)
    member.signal(signal.SIGCONT)


def _drain(member: Member) -> None:
    member.process.terminate()
    member.process.join(30)
    _kill(member)


def _restart(service: Service, how: signal.Signals, seconds: float) -> None:
    service.stop(how)
    time.sleep(seconds)
    service.start()


def _lose_commits(network: TcpProxy) -> None:
    network.commits_to_lose = 3


def _delay(network: TcpProxy, seconds: float) -> None:
    network.latency = 0.05
    time.sleep(seconds)
    network.latency = 0


def _pause_service(service: Service, seconds: float) -> None:
    service.process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    service.process.send_signal(signal.SIGCONT)
