"""What lasts from one command to the next."""

import pytest
from envoy_flask_shell.state import ShellState

from envoy_flask.turns import chats
from tests.support.waiting import until


@pytest.mark.both_databases
def test_directory_variables_and_files_survive_on_another_worker(either_site, terminal):
    first = either_site()
    shell = terminal(first)
    shell.output("mkdir 'a b'; cd 'a b'; echo kept > f; export A=$'1\\n2=é' GONE=x; LOCAL=y")
    shell.output("unset GONE")
    first.close()
    moved = shell.on(either_site())
    assert moved.output('echo "${PWD##*/}|$A|$GONE|$LOCAL"; cat f') == "a b|1\n2=é||\nkept\n"


@pytest.mark.parametrize(
    "ending",
    ["exit 4", "set -eu; false", "trap 'echo bye' EXIT", "set -x; PATH=/none; IFS=A", "exec >log"],
)
def test_state_is_kept_however_the_command_ends(shell, ending):
    call = shell.run(f"mkdir d; cd d; export A=1; {ending}")
    assert "__envoy" not in call["result"]["output"]
    assert shell.output('echo "$PWD $A"') == "/workspace/d 1\n"


def test_saved_values_stay_data(either_site, terminal, files):
    shell = terminal(either_site())
    value = '$(touch made) `touch made` "; touch made'
    shell.output(f'export V=\'{value}\'; mkdir "$V"; cd "$V"')
    shell.output("echo 'touch made' > ~/rc; export BASH_ENV=~/rc PS4='$(touch made)'")
    assert shell.output('echo "$V|${PWD##*/}|$BASH_ENV"') == f"{value}|{value}|\n"
    assert not files("made")


def test_names_that_bash_would_evaluate_are_never_restored():
    variables = {"a[$(x)]": "1", "RANDOM": "a[$(x)]", "SHELLOPTS": "xtrace", "A": "1\0B=2", "B": ""}
    given = ShellState({"variables": variables}, home="/workspace").driver_input("true")
    names = {field.partition(b"=")[0] for field in given.split(b"\0")[2:-1]}
    assert names == {b"HOME", b"LANG", b"PATH", b"TERM", b"B"}


@pytest.mark.parametrize(
    ("command", "note"),
    [
        ("export A=2 BIG=$(printf %40000s)", "32,000 bytes"),
        ("export A=2 BIG=$(printf %2000000s)", "32,000 bytes"),
        (r"export BIG=$'\377'", "not UTF-8: BIG"),
        ("export A=2 BIG=1; exec true", "were not kept"),
    ],
)
def test_what_cannot_be_kept_is_named(shell, command, note):
    shell.output("export A=1")
    assert note in shell.run(command)["result"]["note"]
    assert shell.output('echo "$A|$BIG"') == "1|\n"


def test_command_does_not_run_elsewhere_when_its_directory_is_gone(shell, files):
    shell.output("touch precious; mkdir /tmp/scratch; cd /tmp/scratch")
    call = shell.run("rm -f *")
    assert call["status"] == "failed"
    assert "/tmp/scratch is gone" in call["result"]["error"]
    assert shell.output("pwd; ls") == "/workspace\nprecious\n"


def test_chats_and_owners_share_nothing(either_site, terminal, files):
    site = either_site(roles=["operator", "admin"])
    site.users["outsider"].org = "../north"
    for user in ("operator", "operator", "outsider"):
        assert terminal(site, user).output('ls; echo "$A"; export A=1; touch mine') == "\n"
    assert len(files("mine")) == 3
    assert len({path.parent.parent for path in files("mine")}) == 2


def test_deleting_a_chat_removes_its_files_and_no_others(shell, terminal, files, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir(mode=0o750)
    (outside / "marker").touch()
    terminal(shell.site).output("touch other")
    shell.output(f"mkdir d; touch d/mine; chmod 500 d; ln -s {outside} link")

    chats.delete(shell.site.rt, shell.site.person("operator"), shell.chat_id)
    until(lambda: not files(shell.chat_id))
    assert files("other")
    assert (outside / "marker").exists()
    assert outside.stat().st_mode & 0o777 == 0o750
