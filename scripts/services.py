"""A PostgreSQL and a Redis of one's own: on loopback, with a password, and kept in a folder."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

_START_SECONDS = 60


class ServiceError(Exception):
    """A service is not installed, or would not start."""


class Service(ABC):
    process: "subprocess.Popen[bytes]"

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.port = free_port()
        self.log = self.folder / "log"
        self.password_file = self.folder / "password"
        if not self.password_file.exists():
            self.password_file.write_text(secrets.token_hex(16))
        self.password = self.password_file.read_text()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Also starts it again after `stop`, on the same port."""
        with self.log.open("a") as log:
            # In a group of its own, so that Ctrl+C leaves it running while its users drain.
            self.process = self._launch(stdout=log, stderr=log, process_group=0, cwd=self.folder)
        give_up = time.monotonic() + _START_SECONDS
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > give_up:
                self.stop()
                raise ServiceError(f"{type(self).__name__} did not start. See {self.log}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        self.process.send_signal(how)
        self.process.send_signal(signal.SIGCONT)
        self.process.wait()

    @abstractmethod
    def _launch(self, **options: Any) -> "subprocess.Popen[bytes]": ...

    @abstractmethod
    def _answers(self) -> bool: ...


class Postgres(Service):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"postgres://envoy:{self.password}@127.0.0.1:{self.port}/postgres"
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), reverse=True)
        self._programs = _find(*debian, "initdb", package="postgresql").resolve().parent
        # PostgreSQL refuses to run as root.
        self._as: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}
        if not (self.folder / "data").exists():
            self._create()

    def _create(self) -> None:
        if self._as:
            shutil.chown(self.folder, "nobody")
            shutil.chown(self.password_file, "nobody")
        options = ["-U", "envoy", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8"]
        made = subprocess.run(
            [self._programs / "initdb", "-D", "data", "--no-sync", *options],
            cwd=self.folder,
            env={"LC_ALL": "C"},
            capture_output=True,
            text=True,
            check=False,
            **self._as,
        )
        if made.returncode:
            raise ServiceError(f"PostgreSQL cannot use {self.folder}: {made.stderr.strip()}")

    def _launch(self, **options: Any) -> "subprocess.Popen[bytes]":
        settings = ["-D", "data", "-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-N", "200"]
        return subprocess.Popen([self._programs / "postgres", *settings], **options, **self._as)

    def _answers(self) -> bool:
        place = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "envoy", "-d", "postgres"]
        return subprocess.call([self._programs / "pg_isready", "-q", *place]) == 0


class Redis(Service):
    """Saves nothing, so a restart empties it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self._program = _find("redis-server", "valkey-server", package="redis-server")

    def _launch(self, **options: Any) -> "subprocess.Popen[bytes]":
        settings = self.folder / "redis.conf"
        settings.write_text(
            f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass {self.password}\n'
        )
        return subprocess.Popen([self._program, settings], **options)

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def free_port() -> int:
    """A port that the system gives to nobody else for a minute, while its server starts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        # The side that hangs up first stays in TIME_WAIT, which stops no server from binding.
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()
        return int(probe.getsockname()[1])


def _find(*names: str, package: str) -> Path:
    for name in names:
        if path := shutil.which(name):
            return Path(path)
    raise ServiceError(f"{package} is not installed. On Debian, run: apt-get install {package}")
