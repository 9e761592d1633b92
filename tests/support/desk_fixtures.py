import pytest

from tests.support.desk import Desk, asks_for
from tests.support.host import calls_of
from tests.support.shop import Shop


@pytest.fixture
def desk(make_site):
    # Asking for make_site has this torn down first, so that no site waits for a held tool.
    desk = Desk()
    yield desk
    desk.release.set()


@pytest.fixture
def waiting(provider):
    """Starts a chat whose first step waits. Gives its id, then its calls."""

    def start(site, *calls):
        provider.script(asks_for(*calls))
        chat = site.api().ask()
        assert chat["state"] == "waiting"
        return chat["id"], *calls_of(chat)

    return start


@pytest.fixture
def shop(make_site):
    shop = Shop()
    yield shop
    shop.may_go_on.set()
