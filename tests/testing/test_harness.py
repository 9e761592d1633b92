from decimal import Decimal

import pytest
from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import text

from envoy_flask import Ask, File, Result, Secret, Tool, ToolContext, tool
from envoy_flask.errors import NotAllowed
from envoy_flask.extension import Envoy
from envoy_flask.testing import User

pytest_plugins = ["envoy_flask.testing.fixtures"]


@tool(
    permit=lambda ctx: "support" in ctx.roles,
    consent=lambda ctx, args: Ask("Large", "finance") if args["amount"] > 500 else True,
    summary=lambda args: f"Pay {args['amount']}",
)
def pay(amount: Decimal, pin: Secret[str] = "4711") -> Result[str]:
    return Result(f"{amount} {pin}", for_model="Paid.", files=[File(b"1", "text/csv", "a.csv")])


@tool(access="read")
def linger(ctx: ToolContext) -> bool:
    ctx.stop.wait(30)
    return ctx.cancelled


@pytest.fixture
def envoy(make_envoy):
    locate = Tool.from_schema("locate", "Where the client is.", {})
    return make_envoy(tools=[pay, linger, locate], config={"ENVOY_PLUGINS": "basics"})


def agent():
    return User("agent", roles=["support"])


def test_call_shows_what_the_card_and_the_model_get(envoy):
    call = envoy.call(pay, {"amount": Decimal(90)}, user=agent())
    assert (call.status, call.summary, call.arguments["pin"]) == ("pending", "Pay 90", "••••••••")
    call.approve()
    assert (call.status, call.result, call.model_text) == ("ok", "90 ••••••••", "Paid.")
    assert call.files == [File(b"1", "text/csv", "a.csv")]


def test_second_person_edits_and_approves(envoy):
    call = envoy.call("pay", {"amount": 900}, user=agent())
    assert (call.reasons, call.approvers) == (["Large"], ["finance"])
    with pytest.raises(NotAllowed):
        call.approve()
    call.approve({"amount": Decimal(600)}, by=User("treasurer", roles=["finance"]))
    assert call.result == "600 ••••••••"


def test_tool_that_is_not_offered_is_denied(envoy):
    chat = envoy.chat()
    assert "pay" not in chat.offered
    assert chat.call(pay, {"amount": 1}).status == "denied"
    assert "pay" not in envoy.chat(user=agent(), read_only=True).offered


def test_role_taken_away_while_waiting_denies(envoy):
    user = agent()
    call = envoy.call(pay, {"amount": 1}, user=user)
    user.roles = []
    assert call.approve().status == "denied"


def test_script_drives_a_turn_of_several_steps(envoy):
    envoy.model.say("Both.", ("calculate", {"expression": "1+1"}), ("calculate", '{"expr'))
    envoy.model.say("Two.")
    chat = envoy.chat(toolset="basics").send("Add.")
    assert ([call.status for call in chat.calls], chat.reply) == (["ok", "failed"], "Two.")
    assert len(envoy.model.requests[-1].messages[-1].exchanges) == 2


def test_running_call_sees_stop(envoy):
    call = envoy.chat().call(linger, wait=False)
    assert call.status == "running"
    call.chat.stop()
    assert call.result is True


def test_client_answers_a_tool_without_a_body(envoy):
    assert envoy.call("locate").answer("Here").result == "Here"


def test_misuse_is_explained(envoy):
    with pytest.raises(LookupError, match="installed"):
        envoy.call("absent")
    waiting = envoy.call(pay, {"amount": 1}, user=agent()).chat
    with pytest.raises(RuntimeError, match="waiting"):
        waiting.call(linger)


def test_hosts_own_app_can_be_driven(make_envoy, tmp_path):
    app = Flask("host")
    app.config.update(
        SECRET_KEY="key",
        SQLALCHEMY_DATABASE_URI=f"sqlite:///{tmp_path}/a.db",
        ENVOY_PLUGINS="basics",
    )
    db = SQLAlchemy(app)

    class Member:
        id = 7

    @tool(access="read")
    def double(ctx: ToolContext) -> int:
        return db.session.scalar(text("SELECT 2 * :id"), {"id": ctx.user.id})

    Envoy(app, db, load_user=lambda user_id: Member(), tools=[double])
    assert make_envoy(app).call(double, user=Member()).result == 14


def test_rule_binds_one_owner_until_it_is_deleted(make_envoy):
    @tool(consent="never")
    def pay(dollars: int) -> str:
        """Pay."""
        return "Paid."

    envoy = make_envoy(tools=[pay])
    envoy.rule("pay", when=[{"field": "args.dollars", "op": ">", "value": 5}], deny=True)
    assert [envoy.call(pay, {"dollars": n}).status for n in (5, 6)] == ["ok", "denied"]
    assert envoy.call(pay, {"dollars": 6}, user=User("other", owner="south")).status == "ok"
    with pytest.raises(Exception, match=r"no field args\.euros"):
        envoy.rule("pay", when=[{"field": "args.euros", "op": ">", "value": 5}], deny=True)
    envoy.rule("pay")
    assert envoy.call(pay, {"dollars": 6}).status == "ok"
