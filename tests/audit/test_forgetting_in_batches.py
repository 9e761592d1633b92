from sqlalchemy import func, select

from envoy_flask.calls import direct
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.direct import DirectCaller
from tests.support.shop import make_call, refund


def test_calls_are_erased_in_batches_between_which_others_write(make_site, shop, monkeypatch):
    site = make_site(shop.refund(consent="always"))
    for amount in range(1, 6):
        make_call(site.api("colleague"), refund(amount))
    left = []

    def meanwhile():
        make_call(site.api(), refund(1))
        with site.rt.store.read() as session:
            left.append(session.scalar(select(func.count(Call.id)).filter_by(user_id="colleague")))

    monkeypatch.setattr(direct, "_ERASED_AT_ONCE", 2)
    monkeypatch.setattr(site.rt.store, "give_way", meanwhile)
    with site.app.app_context():
        direct.erase_callers_of(site.rt.calls, "colleague")
    assert left == [3, 1]
    with site.rt.store.read() as session:
        assert session.scalars(select(Call.status)).all() == ["pending"] * 2
        assert "colleague" not in session.scalars(select(DirectCaller.user_id)).all()
