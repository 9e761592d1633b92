from envoy_flask.cli import commands
from tests.support.host import ApiClient


def test_user_added_on_the_command_line_can_sign_in(standalone):
    roles = ["--role", "support", "--role", "finance"]
    added = standalone.run(
        "users", "add", "Clerk", *roles, "--password-stdin", input=" 8 chars \r\n"
    )
    assert added.exit_code == 0
    assert standalone.browser().sign_in("clerk", " 8 chars ").status_code == 303
    assert "Clerk\tactive\tfinance, support\n" in standalone.run("users", "list").stdout


def test_lost_password_is_replaced_at_a_prompt(standalone):
    browser = standalone.signed_in("admin")
    standalone.run("users", "password", "admin", input="a fresh start\na fresh start\n")
    assert not browser.is_signed_in
    assert browser.sign_in("admin", "a fresh start").status_code == 303


def test_refusal_is_one_line(standalone):
    for arguments, line in [
        (["users", "add", "admin", "--password-stdin"], "There is a user called admin already."),
        (["users", "password", "nobody"], "There is no user 'nobody'."),
        (["tokens", "create", "nobody"], "There is no user 'nobody' who may use Envoy."),
    ]:
        result = standalone.run(*arguments, input="long enough\n")
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert result.stderr.startswith(f"Error: {line}")


def test_host_makes_tokens_by_id_and_keeps_its_own_users(site):
    flask = site.app.test_cli_runner()
    (token,) = flask.invoke(args=["envoy", "tokens", "create", "agent"]).stdout.splitlines()
    program = ApiClient(site, {"Authorization": f"Bearer {token}"})
    assert program.get("/api/approvals").status_code == 200
    assert "users of its own" in flask.invoke(args=["envoy", "users", "list"]).stderr


def test_name_given_for_a_numeric_id_is_answered_with_the_fix(make_site):
    flask = make_site(load_user=int).app.test_cli_runner()
    assert "Give the user's id" in flask.invoke(args=["envoy", "tokens", "create", "agent"]).stderr


def test_every_command_is_listed_under_its_own_name():
    names = commands.list_commands(None)
    assert {"doctor", "serve", "upgrade"} <= set(names)
    assert [commands.get_command(None, name).name for name in names] == names
