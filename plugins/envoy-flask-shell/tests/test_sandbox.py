"""What a command can reach. Every secret here is a marker that the test made."""

import os
import socket
import subprocess

import pytest


def marker(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"marker:{path.name}\n")
    return path


def test_environment_is_scrubbed(either_shell, monkeypatch):
    monkeypatch.setenv("SERVER_MARKER", "marker")
    names = either_shell().output("compgen -e").split()
    assert set(names) <= {"HOME", "LANG", "OLDPWD", "PATH", "PWD", "SHLVL", "TERM", "_"}


def test_only_the_workspace_and_tmp_can_be_written(shell):
    script = "for d in / /usr /etc /tmp /workspace; do [ -w $d ] && echo $d; done; true"
    assert shell.output(script).split() == ["/tmp", "/workspace"]


def test_files_outside_the_list_do_not_exist(shell, tmp_path):
    path = marker(tmp_path / "elsewhere" / "file")
    assert "No such file" in shell.run(f"cat {path}").result["output"]


def test_other_processes_and_their_environments_are_out_of_sight(shell):
    with subprocess.Popen(
        ["cat"], env=os.environ | {"M": "marker"}, stdin=subprocess.PIPE
    ) as other:
        seen = shell.output("cat /proc/[0-9]*/environ | grep -ac M=marker; echo /proc/[0-9]*")
    count, *processes = seen.split()
    assert count == "0"
    assert processes == ["/proc/1", "/proc/2"]
    assert other.returncode == 0


@pytest.mark.parametrize(("network", "status"), [(False, "failed"), (True, "ok")])
def test_there_is_no_network_unless_configured(bubblewrap, make_shell, network, status):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"echo hello > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert make_shell(network=network).run(command).status == status


def test_without_bubblewrap_nothing_runs(no_bubblewrap, make_shell, files):
    shell = make_shell()
    call = shell.run("touch made")
    assert call.status == "failed"
    assert "ENVOY_SHELL_UNSANDBOXED=1" in call.result["error"]
    assert not files("made")
    assert "apt install bubblewrap" in shell.problems


def test_broken_bubblewrap_is_reported_in_its_own_words(make_shell, tmp_path, monkeypatch):
    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho 'No permissions to create a namespace' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "No permissions to create a namespace" in make_shell().problems
    assert "Commands run without a sandbox" in make_shell(unsandboxed="1").problems


def test_sandbox_that_works_is_used_even_if_it_may_be_skipped(bubblewrap, make_shell):
    shell = make_shell(unsandboxed="1")
    shell.output("chmod 000 /workspace")
    assert shell.output("pwd") == "/workspace\n"


@pytest.mark.parametrize("path", ["/", "/proc", "relative", "/no/such/folder"])
def test_unsound_readable_folder_withholds_the_tool(make_shell, path):
    shell = make_shell(readable=path)
    assert "ENVOY_SHELL_READABLE is not valid" in shell.problems
    assert not shell.registry.inventory().tools


def test_secrets_are_hidden_under_an_allowed_folder_by_any_name(bubblewrap, make_shell, tmp_path):
    allowed, alias = tmp_path / "allowed", tmp_path / "alias"
    alias.symlink_to(allowed)
    marker(allowed / "public")
    marker(allowed / "data" / "secret")
    (allowed / "data" / "key").symlink_to(marker(allowed / "keys" / "linked-key"))
    marker(allowed / "chats" / "south" / "chat" / "theirs")
    marker(allowed / "db" / "envoy.db-wal")
    database = marker(allowed / "db" / "envoy.db")
    other_database = marker(allowed / "other" / "host.db")
    shell = make_shell(
        {
            "ENVOY_DATA_DIR": alias / "data",
            "SQLALCHEMY_DATABASE_URI": f"sqlite:///{database}",
            "SQLALCHEMY_BINDS": {"host": f"sqlite:///{other_database}"},
        },
        folder=allowed / "chats",
        hidden=[marker(allowed / "named"), allowed / "absent"],
        readable=[allowed, alias, allowed / "keys", allowed / "db", other_database],
    )
    shell.app.instance_path = str(marker(allowed / "instance" / "config.py").parent)
    shell.app.root_path = str(marker(allowed / "app" / "settings.py").parent)
    assert shell.output(f"grep -Rhs marker: {allowed} {alias}; true") == "marker:public\n" * 2
    assert shell.output(f"ls -A {allowed}/db") == ""
    assert "Read-only" in shell.run(f"touch {allowed}/new").result["output"]
