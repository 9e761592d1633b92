from datetime import UTC, datetime

import pytest

from envoy_flask.catalog.schedules import checked_schedule, checked_zone, next_times


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("0 9 * * sat-sun", "0 9 * * 6,0"),
        ("0 9 * * wed,FRI-MON", "0 9 * * 3,5,6,0,1"),
        ("0 9 * * fri-tue/2", "0 9 * * 5,0,2"),
        ("0 9 * * 7-2", "0 9 * * 0,1,2"),
        ("0 22-1 1 nov-feb *", "0 22,23,0,1 1 11,12,1,2 *"),
        ("@daily", "0 0 * * *"),
        ("@Weekly", "0 0 * * sun"),
    ],
)
def test_schedule_is_taken_as_people_write_it(written, meant):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    assert checked_schedule(written) == written
    assert next_times(written, "UTC", now, 20) == next_times(meant, "UTC", now, 20)


@pytest.mark.parametrize(
    "schedule", ["@reboot", "0 9 * * sat-xyz", "0 25-2 * * *", "0 9 * * 6-0/0"]
)
def test_bad_schedule_gets_an_example(schedule):
    with pytest.raises(ValueError, match="such as"):
        checked_schedule(schedule)


def test_zone_is_taken_in_any_case():
    assert checked_zone("america/los_angeles") == "America/Los_Angeles"
