import pytest

from tests.support.catalog import TOOLS


@pytest.fixture
def site(make_site):
    return make_site(*TOOLS)


@pytest.fixture
def admin(site):
    return site.signed_in("admin")


@pytest.fixture
def second_admin(site):
    site.users["treasurer"].roles.add("admin")
    return site.signed_in("treasurer")
