"""`make run-scaled`: PostgreSQL, Redis, two web workers and a job worker, until Ctrl+C.

Its arguments go to `envoy-flask serve`. The data stays in `scaled` under the data folder.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from scripts.services import Postgres, Redis, ServiceError

ENVOY = str(Path(sys.executable).with_name("envoy-flask"))


def run(serve_options: list[str]) -> int:
    folder = Path(os.environ.get("ENVOY_DATA_DIR") or "instance") / "scaled"
    (folder / "envoy").mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as running:
        env = os.environ | {
            "ENVOY_DATA_DIR": str(folder / "envoy"),
            "ENVOY_DATABASE_URL": running.enter_context(Postgres(folder / "postgres")).url,
            "ENVOY_REDIS_URL": running.enter_context(Redis(folder / "redis")).url,
        }
        if status := subprocess.call([ENVOY, "upgrade"], env=env):
            return status
        processes = []
        for command in (["worker"], ["serve", "--workers", "2", *serve_options]):
            processes.append(subprocess.Popen([ENVOY, *command], env=env, process_group=0))
            running.callback(_drain, processes[-1])
        while all(process.poll() is None for process in processes):
            time.sleep(0.2)
        return 1


def _drain(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    # A second Ctrl+C does not wait.
    with suppress(KeyboardInterrupt):
        process.wait()
        return
    os.killpg(process.pid, signal.SIGKILL)


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            sys.exit(run(sys.argv[1:]))
    except ServiceError as error:
        sys.exit(f"Error: {error}")
