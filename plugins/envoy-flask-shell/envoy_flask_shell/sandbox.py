"""The bubblewrap sandbox: an empty system, to which only what is listed here is added."""

import shutil
import subprocess
from pathlib import Path

from flask import Flask

from envoy_flask_shell import folders
from envoy_flask_shell.settings import WORKSPACE, ShellSettings

PROGRAM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# Not the whole of /etc, where deployments keep their secrets.
SYSTEM_FILES = (
    "/etc/alternatives",
    "/etc/group",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
)
NETWORK_FILES = (
    "/etc/ca-certificates",
    "/etc/hosts",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
)
TRIAL_SECONDS = 10


class Sandbox:
    def __init__(self, app: Flask, settings: ShellSettings) -> None:
        self._app = app
        self._settings = settings
        self._program = "bwrap"
        self._has_worked = False

    def fault(self) -> str | None:
        """Why there can be no sandbox on this machine, with the fix. None if there can.

        A success is final and the trial involves no chat's folder, so nothing that a command
        does can make the next one run outside the sandbox.
        """
        if self._has_worked:
            return None
        program = shutil.which("bwrap")
        if program is None:
            return "bubblewrap is not installed. Install it, as with `apt install bubblewrap`."
        self._program = program
        try:
            subprocess.run(
                [*self._isolation(), *self._mounts(set()), "--", "/bin/sh", "-c", ":"],
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TRIAL_SECONDS,
                check=True,
            )
        except subprocess.CalledProcessError as error:
            reason = error.stderr.decode(errors="replace").strip()[:300]
        except (OSError, subprocess.TimeoutExpired) as error:
            reason = type(error).__name__
        else:
            self._has_worked = True
            return None
        return f"bubblewrap does not work here ({reason}). Allow unprivileged user namespaces."

    def launcher(self, folder: Path) -> list[str]:
        """The words to put before a program, to run it with `folder` as its workspace."""
        return [
            *self._isolation(),
            *self._mounts(folders.private(self._app, self._settings)),
            *("--bind", str(folder), str(WORKSPACE)),
            *("--chdir", str(WORKSPACE)),
            *("--remount-ro", "/"),
            "--",
        ]

    def _isolation(self) -> list[str]:
        # No --new-session: the caller has left the terminal, and kills by process group.
        return [
            self._program,
            "--unshare-all",
            "--unshare-user",
            *(["--share-net"] if self._settings.network else []),
            "--die-with-parent",
            *("--cap-drop", "ALL"),
            *("--hostname", "sandbox"),
            *("--proc", "/proc"),
            *("--remount-ro", "/proc"),
            *("--dev", "/dev"),
            *("--tmpfs", "/tmp"),
        ]

    def _mounts(self, private: set[Path]) -> list[str]:
        system = (
            *PROGRAM_FOLDERS,
            *SYSTEM_FILES,
            *(NETWORK_FILES if self._settings.network else ()),
        )
        allowed = {path for path in (*map(Path, system), *self._settings.readable) if path.exists()}
        mounts: dict[Path, list[str]] = {}
        for path in allowed:
            # What lies in another allowed folder shows through it, unless that hides it.
            if allowed.isdisjoint(path.parents) or not path.is_symlink():
                mounts[path] = ["--ro-bind", str(path.resolve()), str(path)]
        covered = []
        # A folder can be reached by several names, so each is covered under every one.
        for path in list(mounts):
            real = path.resolve()
            within = {secret for secret in private if secret.is_relative_to(real)}
            for secret in (secret for secret in within if within.isdisjoint(secret.parents)):
                place = path / secret.relative_to(real)
                if secret.is_dir():
                    mounts[place] = ["--tmpfs", str(place)]
                    covered += ["--remount-ro", str(place)]
                else:
                    mounts[place] = ["--ro-bind", "/dev/null", str(place)]
        # Outer paths first, as a later mount lies on top of an earlier one.
        return [word for place in sorted(mounts) for word in mounts[place]] + covered
