"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.programs import free_port, need
from tests.support.waiting import until


class Postgres:
    def __init__(self):
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), reverse=True)
        initdb = need(*debian, "initdb", how="Install PostgreSQL: apt-get install postgresql")
        self._programs = Path(initdb).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="envoy-postgres-"))
        # PostgreSQL refuses to run as root.
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self._folder, "nobody")
        self.port = free_port()
        subprocess.run(
            [initdb, "-D", "data", "-U", "envoy", "-A", "trust", "-E", "UTF8", "--no-sync"],
            cwd=self._folder,
            env={"LC_ALL": "C"},
            check=True,
            capture_output=True,
            **self._as,
        )
        self.start()

    def start(self):
        options = ["-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-F", "-N", "200"]
        self.process = subprocess.Popen(
            [self._programs / "postgres", "-D", "data", *options],
            cwd=self._folder,
            stderr=subprocess.DEVNULL,
            **self._as,
        )
        until(self._answers, "PostgreSQL to start")

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def create_database(self, like=None):
        """The URL of a new database: empty, or a copy of the one at the URL `like`."""
        name = f"test_{uuid.uuid4().hex}"
        template = like.rpartition("/")[2] if like else "template0"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"postgresql+psycopg://envoy@127.0.0.1:{self.port}/{name}"

    def drop_database(self, url):
        """Files that have not reached the disk yet are far quicker to remove."""
        with self._connect() as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _connect(self):
        return psycopg.connect(f"postgres://envoy@127.0.0.1:{self.port}/postgres", autocommit=True)

    def _answers(self):
        try:
            self._connect().close()
        except psycopg.OperationalError:
            return False
        return True
