"""Secret arguments stay out of the ledger and the log, also where a call goes wrong."""

from envoy_flask import Secret, Tool, tool
from tests.support.desk import asks_for, ledger_of
from tests.support.host import calls_of
from tests.support.waiting import until

ARGUMENTS = {"host": "bank", "password": "hunter2"}


def test_call_of_a_misspelt_tool_is_masked_like_the_tools_that_exist(make_site, provider):
    @tool
    def connect(host: str, password: Secret[str]) -> None:
        """Sign in somewhere."""

    site = make_site(connect)
    provider.script(asks_for(("conect", ARGUMENTS | {"port": 22})))
    chat = site.api().ask()
    assert "hunter2" not in str([chat, ledger_of(site, chat["id"])])
    shown = calls_of(chat)[0]["arguments"]
    assert (shown["host"], shown["port"]) == ("bank", 22)


def test_secret_is_cut_out_of_what_a_client_reports(make_site, waiting, caplog):
    schema = {"properties": {"host": {}, "password": {"type": "string", "writeOnly": True}}}
    site = make_site(Tool.from_schema("connect", "", schema, output_schema={"type": "integer"}))
    chat_id, *calls = waiting(site, ("connect", ARGUMENTS), ("connect", ARGUMENTS))
    for call, key in zip(calls, ("error", "result"), strict=True):
        path = f"/api/calls/{call['id']}/result"
        assert site.api().post(path, json={key: "hunter2 was refused"}).status_code == 200
    chat = site.api().wait(chat_id, "idle")
    assert "hunter2" not in str([chat, ledger_of(site, chat_id), caplog.text])


def test_secret_that_a_result_echoes_is_shown_nowhere(make_site, provider):
    @tool
    def connect(host: str, password: Secret[str]) -> str:
        """Sign in somewhere."""
        return f"Signed in with {password}."

    events = []
    site = make_site(connect, on_event=events.append)
    provider.script(asks_for(("connect", ARGUMENTS)))
    chat = site.api().ask()
    path = f"/chats/{chat['id']}"
    site.api().put(f"/api{path}/readers/role:finance")
    pages = [site.signed_in().get(path + end).text for end in ("", "/export.md", "/export.json")]
    pages.append(site.signed_in("treasurer").get(f"/shared/{chat['id']}").text)
    assert ["Signed in with" in page for page in pages] == [True] * 4
    until(lambda: any("Signed in with" in repr(event) for event in events))
    assert "hunter2" not in str([chat, pages, events, ledger_of(site, chat["id"])])
