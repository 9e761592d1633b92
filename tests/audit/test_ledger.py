import csv
import html
import io
import json
import re
from datetime import timedelta

import pytest

from envoy_flask.audit import ledger
from envoy_flask.audit.ledger import Filter
from envoy_flask.audit.overview import overview
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.ledger import LedgerEntry
from tests.support.accounting import add, ask_to_pay, entry, pay_back, selects_on


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"), newline="")))


def test_ledger_tells_the_story_of_an_edited_refund_in_every_form(make_site, provider):
    site = make_site(pay_back)
    chat_id, call_id = ask_to_pay(site, provider, card="4111-secret")
    assert site.api("treasurer").decide(call_id, arguments={"amount": 600}).status_code == 200
    site.api().wait(chat_id, "idle")

    admin = site.api("admin")
    entries = admin.get(f"/api/ledger?chat={chat_id}").json["entries"]
    assert [(e["event"], e["status"], e["actor"], e["arguments"]["amount"]) for e in entries] == [
        ("requested", "pending", None, 900),
        ("edited", "pending", "treasurer", 600),
        ("approved", "queued", "treasurer", 600),
        ("started", "running", None, 600),
        ("settled", "ok", None, 600),
    ]
    assert (entries[0]["user"], entries[0]["reason"]) == ("agent", "Money leaves")
    lines, table = admin.get("/ledger.jsonl"), admin.get("/ledger.csv")
    assert [json.loads(line) for line in lines.text.splitlines()] == entries
    assert [json.loads(row["arguments"]) for row in csv_rows(table)] == [
        each["arguments"] for each in entries
    ]
    story = admin.get(f"/ledger/calls/{call_id}")
    assert "Edited by <bdi>treasurer" in story.text
    assert all("4111" not in page.text for page in (lines, table, story, admin.get("/ledger")))


def test_filters_narrow_the_entries(site):
    add(
        site.rt.store,
        entry(call_id="old", days_ago=10),
        entry(call_id="theirs", days_ago=5, user_id="colleague"),
        entry(call_id="denied", days_ago=1, status="denied", tool="pay_back", actor_id="admin"),
        entry(call_id="elsewhere", owner="south", tool="southern"),
    )
    admin = site.api("admin")
    day = (utc_now() - timedelta(days=5, seconds=1)).date()

    def found(query):
        return [each["call"] for each in admin.get(f"/api/ledger?{query}").json["entries"]]

    assert found("") == ["old", "theirs", "denied"]
    assert found("user=colleague") == found(f"since={day}&until={day}") == ["theirs"]
    assert found("tool=pay_back") == found("status=denied") == found("actor=admin") == ["denied"]
    assert found(f"user=agent&until={day}") == ["old"]
    assert found("call=elsewhere") == found("tool=%00'%25") == []
    assert admin.get("/ledger/calls/elsewhere").status_code == 404
    page = admin.get("/ledger").text
    assert '<option value="colleague">' in page
    assert "southern" not in page + admin.get("/ledger.csv").text


@pytest.mark.parametrize(
    "query",
    [
        "since=yesterday",
        "since=2030-01-02&until=2030-01-01",
        "until=9999-12-31",
        "status=fine",
        "after=" + "9" * 30,
        "limit=0",
    ],
)
def test_bad_filter_is_refused_with_its_name(site, query):
    admin = site.api("admin")
    answer = admin.get(f"/api/ledger?{query}")
    assert answer.status_code == admin.get(f"/ledger?{query}").status_code == 422
    assert list(answer.json["fields"]) == [query.split("&")[-1].partition("=")[0]]


def test_mistyped_filter_is_not_ignored(site):
    assert "no filter 'chat_id'" in site.api("admin").get("/api/ledger?chat_id=1").json["error"]


def test_paging_and_exports_miss_nothing_among_entries_of_one_moment(site, monkeypatch):
    monkeypatch.setattr(ledger, "_BATCH", 7)
    moment = utc_now() - timedelta(minutes=1)
    calls = [f"call{number}" for number in range(120)]
    add(site.rt.store, *(entry(call_id=call, at=moment) for call in calls))
    admin = site.api("admin")
    assert [row["call"] for row in csv_rows(admin.get("/ledger.csv"))] == calls

    first = admin.get("/api/ledger?limit=100").json
    rest = admin.get(f"/api/ledger?after={first['next']}").json
    assert [each["call"] for each in first["entries"] + rest["entries"]] == calls
    assert rest["next"] is None

    def follow(path, rel):
        while path:
            page = admin.get(path).text
            yield path, re.findall(r"/ledger/calls/(\w+)", page)
            link = re.search(f'rel="{rel}" href="/assistant([^"]+)', page)
            path = link and html.unescape(link[1])

    older = list(follow("/ledger?tool=look_up", "next"))
    assert [call for _, shown in older for call in shown] == calls[::-1]
    newer = list(follow(older[-1][0], "prev"))
    assert [shown for _, shown in newer] == [shown for _, shown in older][::-1]


def test_export_holds_no_connection_between_batches_and_ends_while_entries_arrive(site):
    add(site.rt.store, entry())
    batches = ledger.batches(site.rt.store, "north", Filter(), ledger.entries)
    assert len(next(batches)) == 1
    assert site.rt.store.engine.pool.checkedout() == 0
    add(site.rt.store, entry(at=utc_now() + timedelta(seconds=1)))
    assert list(batches) == []


def test_cells_stay_text_in_a_spreadsheet(site):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"]
    plain = 'two\nlines, "quoted" – ünï'
    texts = [*formulas, plain]
    add(site.rt.store, *(entry(reason=text, tool=text, user_name=text) for text in texts))
    rows = csv_rows(site.api("admin").get("/ledger.csv"))
    for column in ("reason", "tool", "user"):
        assert [row[column] for row in rows] == [f"'{text}" for text in formulas] + [plain]


def test_text_stays_text_on_the_pages_and_a_cut_is_announced(site):
    arguments = {"to": "<script>\u202e\ud800", "body": "x" * 500 + "END"}
    add(site.rt.store, entry(call_id="c", arguments=arguments, reason="<b>", user_name="<b>"))
    admin = site.api("admin")
    listed, whole = admin.get("/ledger").text, admin.get("/ledger/calls/c").text
    for page in (listed, whole):
        assert "U+202E" in page
        assert not re.search("<script>|<b>|\u202e", page)
    assert "more characters" in listed
    assert "END" in whole
    assert len(csv_rows(admin.get("/ledger.csv"))) == 1


@pytest.mark.sqlite_only
def test_no_query_reads_the_whole_ledger_or_sorts_it(site):
    named = [{name: "ok"} for name in ("chat", "call", "user", "actor", "tool", "status")]
    with site.rt.store.read() as session:

        def plan_of(read, *arguments, **options):
            with selects_on(session) as sent:
                read(session, "north", *arguments, **options)
            explain = session.connection().exec_driver_sql
            plans = (explain(f"EXPLAIN QUERY PLAN {sql}", values) for sql, values in sent)
            return "\n".join(row.detail for plan in plans for row in plan)

        for wanted in named:
            plan = plan_of(ledger.entries, Filter(**wanted), before="5-5", newest_first=True)
            assert re.search(rf"SEARCH .*\(.*{next(iter(wanted))}(_id)?=\?", plan), plan
            assert "TEMP B-TREE" not in plan or wanted.keys() & {"chat", "call"}
        assert "at>?" in plan_of(ledger.entries, Filter(), after="5-5")
        for column in (LedgerEntry.tool, LedgerEntry.user_id, LedgerEntry.actor_id):
            plan = plan_of(ledger.choices, column, LedgerEntry.user_name)
            assert f"{column.key}>?" in plan
            assert "SCAN envoy_ledger" not in plan
        plan = plan_of(overview, 30)
        assert "COVERING INDEX ix_envoy_ledger_outcomes" in plan, plan
        assert "COVERING INDEX ix_envoy_ledger_waits" in plan, plan


@pytest.mark.parametrize("path", ["/ledger.csv", "/ledger.jsonl"])
def test_export_refuses_a_mistyped_filter_and_does_not_give_everything(site, path):
    response = site.api("admin").get(f"{path}?user_id=agent")
    assert response.status_code == 422
    assert "There is no filter" in response.text


@pytest.mark.parametrize("path", ["/ledger", "/ledger/calls"])
@pytest.mark.parametrize("filler", ["x" * 33_000, "😀" * 17_000, '"' * 17_000], ids=len)
def test_a_cell_too_long_for_excel_is_cut_and_says_where_it_is_whole(site, path, filler):
    long = f"={filler},=1+1"
    values = {"reason": long, "arguments": {"text": long}, "final": True}
    add(site.rt.store, entry(call_id="a", reason="x" * 32_000, final=True), entry(**values))
    admin = site.api("admin")
    fits, cut = csv_rows(admin.get(f"{path}.csv"))
    assert fits["reason"] == "x" * 32_000
    assert all(
        len(cell.replace('"', '""').encode("utf-16-le")) < 2 * 32_767 for cell in cut.values()
    )
    assert cut["arguments"].startswith("[Cut after 15,000 of ")
    note, _, kept = cut["reason"].partition(" ] ")
    assert note.startswith(f"[Cut after 15,000 of {len(long):,} characters.")
    assert kept == long[:15_000]
    whole = json.loads(admin.get(note.partition("http://localhost/assistant")[2]).text)
    assert (whole["reason"], whole["arguments"]) == (long, {"text": long})


@pytest.mark.parametrize("path", ["/ledger.csv", "/ledger/calls.csv"])
def test_csv_starts_with_its_heading_and_holds_few_large_entries_at_once(site, path, monkeypatch):
    monkeypatch.setattr(ledger, "_BATCH_CHARS", 2500)
    calls = [f"call{number}" for number in range(7)]
    add(site.rt.store, *(entry(call_id=call, arguments={"text": "x" * 1000}) for call in calls))
    heading, *pieces = site.api("admin").get(path).iter_encoded()
    assert heading.count(b"\n") == 1
    found = [re.findall(r"call\d", piece.decode()) for piece in pieces]
    assert found == [calls[:3], calls[3:6], calls[6:]]
