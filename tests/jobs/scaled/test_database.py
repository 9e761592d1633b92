"""PostgreSQL going away and coming back."""

from tests.support.desk import asks_for
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


def test_result_that_comes_while_the_database_restarts_is_kept(
    make_site, provider, till, postgres, caplog
):
    site = make_site(*till.tools())
    api, page = site.api(), site.signed_in()
    provider.script(asks_for(("pay", {})), reply := Reply(["All", " here"], pause_after=1))
    api.send(paying := api.new_chat())
    until(lambda: till.runs)
    api.send(talking := api.new_chat())
    assert reply.paused.wait(30)

    postgres.stop()
    try:
        till.release()
        reply.resume()
        until(lambda: f"chat={paying} waits for the database" in caplog.text)
        answer = page.get(f"/chats/{paying}")
        assert answer.status_code == 503
        assert "Nothing is lost" in answer.text
    finally:
        postgres.start()

    until(lambda: api.get("/healthz").status_code == 200)
    assert calls_of(api.wait(paying))[0]["status"] == "ok"
    assert api.wait(talking)["messages"][-1]["text"] == "All here"
    assert till.runs == ["pay"]
