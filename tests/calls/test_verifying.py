import pytest

from envoy_flask import Uncertain, tool
from tests.support.desk import asks_for, ledger_of
from tests.support.host import calls_of
from tests.support.shop import make_call, outcome
from tests.support.waiting import until

pytestmark = pytest.mark.both_databases


def paying(verify):
    @tool(verify=verify)
    def pay() -> None:
        """Pay."""
        raise Uncertain

    return pay


def test_yes_is_recorded_in_the_tools_name_and_the_model_is_told(make_site, provider, monkeypatch):
    monkeypatch.setattr("envoy_flask.calls.verifying.VERIFY_SECONDS", (0, 0, 0))
    answers, asked = iter([None, True]), []
    site = make_site(paying(lambda ctx, args: asked.append(ctx.call_id) or next(answers)))
    provider.script(asks_for(("pay", {})))
    api = site.api()
    chat_id = api.ask()["id"]
    call = until(lambda: (call := calls_of(api.chat(chat_id))[0])["resolution"] and call)
    assert (call["status"], call["resolution"]["user_name"]) == ("unknown", "pay")
    assert asked == [call["id"]] * 2
    assert ledger_of(site, chat_id)[-1]["actor"] == "pay"
    api.send(chat_id)
    api.wait(chat_id)
    assert "The tool has checked: the call took effect" in str(provider.requests[-1].body)
    assert site.api("admin").get("/api/ledger/calls?status=unresolved").json["calls"] == []


@pytest.mark.parametrize(
    ("verify", "words"),
    [
        (lambda ctx, args: False, "finds no sign"),
        (lambda ctx, args: 1 / 0, "cannot tell"),
        (lambda ctx, args: "yes", "cannot tell"),
    ],
)
def test_anything_else_is_shown_and_leaves_the_call_open(make_site, verify, words):
    site = make_site(paying(verify))
    call = outcome(site.api(), ("pay", {}))
    until(lambda: words in site.signed_in().get(f"/approvals/{call['id']}").text)
    (record,) = site.api("admin").get("/api/ledger/calls?status=unresolved").json["calls"]
    assert record["call"] == call["id"]
    assert make_call(site.api(), ("pay", {}))["status"] == "pending"
