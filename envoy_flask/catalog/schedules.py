"""Cron schedules in a time zone."""

from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError


def checked_schedule(schedule: str) -> str:
    example = "Give five fields, such as 0 9 * * MON-FRI"
    if len(fields := schedule.split()) != 5:
        raise ValueError(example)
    try:
        if not next_times(schedule, "UTC", datetime.now(UTC), 1):
            raise ValueError("This schedule never comes round")
    except CronSimError as error:
        raise ValueError(f"{error}. {example}") from None
    return " ".join(fields)


def checked_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError("Name a time zone such as Europe/Berlin or UTC")
    return name


def next_times(schedule: str, zone: str, after: datetime, count: int) -> list[datetime]:
    """A fixed time that the clocks skip or repeat comes once that day."""
    local = CronSim(schedule, after.astimezone(ZoneInfo(zone)))
    # In a repeated hour, a later time on the wall can be an earlier moment.
    later = (moment for each in local if (moment := each.astimezone(UTC)) > after)
    return list(islice(later, count))
