"""How the suite is picked from and ordered, and that CI skips nothing."""

import os

import pytest

_LONGEST = ("test_every_page.py", "test_promises.py", "test_tutorial.py")


def pytest_configure(config):
    config.addinivalue_line("markers", "database: given to each test that uses that fixture")
    config.addinivalue_line("markers", "heavy: given to each that needs another program")


def pytest_itemcollected(item):
    fixtures = set(getattr(item, "fixturenames", ()))
    if "database" in fixtures:
        item.add_marker("database")
    if fixtures & {"browser", "tab", "make_server", "postgres"} or "postgresql" in item.name:
        item.add_marker("heavy")


def pytest_collection_modifyitems(items):
    # The longest go first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: item.path.name not in _LONGEST)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skip((yield))


def _without_skip(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        # The recordings are not in the repository, so CI may lack them.
        excused = "ENVOY_TEST_RECORDINGS" in reason and not os.environ.get("ENVOY_TEST_RECORDINGS")
        if not excused:
            report.outcome, report.longrepr = "failed", f"CI skips nothing. {reason}"
    return report
