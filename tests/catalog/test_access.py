import re

from tests.support.catalog import put

BLUEPRINTS = ("api_catalog", "prompts", "toolsets", "assistants", "changes", "plugins")


def routes(site):
    for rule in site.app.url_map.iter_rules():
        if rule.endpoint.rpartition(".")[0].removeprefix("envoy.") in BLUEPRINTS:
            path = rule.rule.removeprefix(site.rt.url_prefix).replace("<int:number>", "1")
            path = re.sub("<[a-z]+>", "mine", path.replace("<tool>", "find"))
            yield from ((method, path) for method in rule.methods - {"HEAD", "OPTIONS"})


def test_every_route_needs_its_role(site):
    clients = {name: site.signed_in(name) for name in ("agent", "admin", "operator")}
    for method, path in routes(site):
        for name in ("agent", "admin" if path.startswith("/plugins") else "operator"):
            assert clients[name].open(method, path).status_code == 403, (name, method, path)


def test_another_owners_admin_neither_sees_nor_changes_anything(site, admin):
    put(admin, "prompts/mine", body="Confidential")
    put(admin, "toolsets/mine", description="Confidential")
    put(admin, "assistants/mine", name="Confidential")
    put(admin, "rules/find", approver="Confidential")
    kinds = ("prompts", "toolsets", "rules", "assistants")
    before = [admin.get(f"/api/{kind}").json for kind in kinds]
    outsider = site.signed_in("outsider")
    for method, path in routes(site):
        response = outsider.open(method, path)
        assert response.status_code < 500, (method, path)
        assert "Confidential" not in response.text, (method, path)
    assert [admin.get(f"/api/{kind}").json for kind in kinds] == before
