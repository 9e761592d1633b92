"""What lasts from one command to the next."""

import pytest
from envoy_flask_shell.state import ShellState


@pytest.mark.parametrize(
    "ending",
    ["exit 4", "set -eu; false", "trap 'echo bye' EXIT", "set -x; PATH=/none; IFS=A", "exec >log"],
)
def test_state_is_kept_however_the_command_ends(shell, ending):
    call = shell.run(f"mkdir d; cd d; export A=1; {ending}")
    assert "__envoy" not in call.result["output"]
    assert shell.output('echo "$PWD $A"') == "/workspace/d 1\n"


def test_saved_values_stay_data(either_shell, files):
    shell = either_shell()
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
    assert note in shell.run(command).result["note"]
    assert shell.output('echo "$A|$BIG"') == "1|\n"


def test_command_does_not_run_elsewhere_when_its_directory_is_gone(shell, files):
    shell.output("touch precious; mkdir /tmp/scratch; cd /tmp/scratch")
    call = shell.run("rm -f *")
    assert call.status == "failed"
    assert "/tmp/scratch is gone" in call.result["error"]
    assert shell.output("pwd; ls") == "/workspace\nprecious\n"


def test_variable_lasts_until_it_is_unset(either_shell):
    shell = either_shell()
    shell.output("export A=1 B=2 PATH=/bin")
    shell.output("unset A")
    assert shell.output('echo "$A|$B|$PATH"') == "|2|/bin\n"
