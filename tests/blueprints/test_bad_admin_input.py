"""Whatever is typed into an admin's or an operator's form, the answer is never a crash."""

from tests.support.catalog import TOOLS, put

FORMS = {
    "/prompts/_new": "key description body",
    "/prompts/mine/edit": "description body",
    "/prompts/mine/rename": "key",
    "/toolsets/_new": "key description tools include roles limit.find approver.find viewer",
    "/toolsets/_preview": "description tools include roles limit.find viewer",
    "/assistants/_new": "key name model prompts toolset openers roles capped daily_tokens",
    "/settings": "approval_expiry_minutes chat_retention_days assistants_only",
    "/budgets/users": "daily_usd monthly_tokens",
    "/budgets/tools": "tool calls_per_hour",
    "/prices/edit": "model input output cache_read",
    "/prices/remove": "model",
    "/plugins/switch": "plugin scope owners",
    "/plugins/settle": "name plugin",
    "/default-model": "model",
    "/providers/anthropic/models": "name",
}
QUERIES = {
    "/changes": "kind name before",
    "/ledger": "chat user tool status since until after",
    "/ledger.csv": "user since",
    "/overview": "days",
    "/prompts/mine": "version against",
    "/toolsets/_new": "copy",
    "/assistants/_new": "toolset",
    "/budgets/owner": "key",
    "/prices/edit": "model",
}
ODD = ["", "a\x00:b", "9" * 40, "-1e999", "²:\u202e" + "ü" * 5000]


def test_odd_values_are_refused_or_saved_but_never_crash(make_site):
    site = make_site(*TOOLS)
    site.users["admin"].roles.add("operator")
    admin = site.signed_in("admin")
    put(admin, "prompts/mine", body="Be brief.")
    crashed = [
        (method, path, value[:10])
        for method, part, pages in [("GET", "query_string", QUERIES), ("POST", "data", FORMS)]
        for path, names in pages.items()
        for value in ODD
        for fields in [dict.fromkeys(names.split(), value) | {"opened": "{}"}]
        if admin.open(method, path, **{part: fields}).status_code >= 500
    ]
    assert not crashed
