import re

from sqlalchemy import select

from envoy_flask.db.tables.token import Token
from tests.support.host import ApiClient


def test_token_is_shown_once_stored_hashed_and_revoked_only_by_its_holder(site):
    agent = site.signed_in("agent")
    page = agent.post("/tokens", data={"label": "<b>Reports</b>"}).text
    secret = re.search(r'id="new-token">([^<]+)', page)[1]
    program = ApiClient(site, {"Authorization": f"Bearer {secret}"})
    assert program.get("/api/approvals").status_code == 200

    listing = agent.get("/tokens").text
    assert "&lt;b&gt;Reports" in listing
    assert secret not in listing
    with site.rt.store.read() as session:
        row = session.execute(select(Token.__table__)).one()
    assert secret not in str(tuple(row))

    for other in map(site.signed_in, ["colleague", "outsider"]):
        assert "Reports" not in other.get("/tokens").text
        assert other.post(f"/tokens/{row.id}/revoke").status_code == 404
    assert agent.post(f"/tokens/{row.id}/revoke").status_code == 303
    assert program.get("/api/approvals").status_code == 401


def test_token_needs_a_label_and_cannot_be_made_by_a_token(site):
    for label in [" ", "x" * 101]:
        assert site.signed_in().post("/tokens", data={"label": label}).status_code == 422
    assert site.api().post("/tokens", data={"label": "Another"}).status_code == 403
