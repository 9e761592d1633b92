"""What CI asks of the suite: no test is skipped, and those that use a database can be picked."""

import os

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "database: given to each test that uses that fixture")


def pytest_itemcollected(item):
    if "database" in getattr(item, "fixturenames", ()):
        item.add_marker("database")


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
