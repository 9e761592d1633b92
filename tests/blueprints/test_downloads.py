"""A download is whole, or says what it lacks."""

import csv

from envoy_flask import Result, Table, tool
from envoy_flask.chats import sending
from tests.support.desk import asks_for
from tests.support.host import calls_of


def download(make_site, provider, rows, **config):
    @tool(access="read")
    def report() -> int:
        """Report."""
        return Result(len(rows), show=[Table(rows)])

    site = make_site(report, config=config)
    provider.script(asks_for(("report", {})))
    chat, browser = site.api().ask(), site.signed_in()
    file = browser.get(f"/chats/{chat['id']}/calls/{calls_of(chat)[0]['id']}/tables/0.csv")
    page = browser.get(f"/chats/{chat['id']}").text
    return list(csv.reader(file.text.splitlines()))[1:], file.headers["Content-Disposition"], page


def test_csv_has_every_row_and_whole_cells(make_site, provider):
    rows = [{"n": "x" * 5000}, *({"n": str(n)} for n in range(12_000))]
    got, name, page = download(make_site, provider, rows)
    assert got == [[row["n"]] for row in rows]
    assert name.endswith("=report.csv")
    assert "x" * 5000 not in page


def test_csv_of_a_table_past_the_limit_says_so(make_site, provider):
    rows = [{"n": n} for n in range(2000)]
    got, name, page = download(make_site, provider, rows, ENVOY_MAX_RESULT_BYTES=5000)
    assert 0 < len(got) < 2000
    assert name.endswith(f"=report-first-{len(got)}-of-2000-rows.csv")
    assert f"Download the first {len(got)} as CSV" in page
    assert "rows were left out" in page


def test_plain_records_download_whole_though_the_card_has_only_their_start(make_site, provider):
    @tool(access="read")
    def records() -> list[dict[str, int]]:
        """List."""
        return [{"n": n} for n in range(300)]

    site = make_site(records)
    provider.script(asks_for(("records", {})))
    assert "Download CSV" in site.signed_in().get(f"/chats/{site.api().ask()['id']}").text


def test_exports_keep_a_write_of_an_earlier_answer(make_site, provider):
    @tool(consent="never")
    def pay(dollars: int) -> str:
        """Pay."""
        return "Paid."

    site = make_site(pay)
    provider.script(asks_for(("pay", {"dollars": 41})))
    chat_id = site.api().ask()["id"]
    sending.answer_again(site.rt.chats, site.person("agent"), chat_id, 1)
    site.api().wait(chat_id)
    browser, done = site.signed_in(), 'pay {"dollars": 41}'
    assert browser.get(f"/chats/{chat_id}/export.json").json["messages"][0]["done_before"] == [done]
    assert f"Done in an earlier answer: {done}" in browser.get(f"/chats/{chat_id}/export.md").text


def test_a_cell_too_long_for_excel_says_where_it_is_whole(make_site, provider):
    cells = ["x" * 40_000 + ",=1+1", "-" + "1" * 40_000]

    @tool(access="read")
    def report() -> int:
        """Report."""
        return Result(2, show=[Table([{"n": cell} for cell in cells])])

    site = make_site(report)
    provider.script(asks_for(("report", {})))
    chat, browser = site.api().ask(), site.signed_in()
    path = f"/chats/{chat['id']}/calls/{calls_of(chat)[0]['id']}/tables/0.csv"
    _, *rows = csv.reader(browser.get(path).text.splitlines())
    for (got,), cell in zip(rows, cells, strict=True):
        assert got == (
            f"[Cut after 15,000 of {len(cell):,} characters. "
            f"The whole value is at http://localhost/assistant{path}?json ] {cell[:15_000]}"
        )
    assert browser.get(f"{path}?json").json["rows"] == [[cell] for cell in cells]
