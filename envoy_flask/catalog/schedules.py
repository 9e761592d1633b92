"""Cron schedules in a time zone."""

import re
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from cronsim.cronsim import Field

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CYCLES = {
    Field.MINUTE: range(60),
    Field.HOUR: range(24),
    Field.DAY: range(1, 32),
    Field.MONTH: range(1, 13),
    Field.DOW: range(7),
}
_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9][0-9]?))?")


def checked_schedule(schedule: str) -> str:
    example = "Give five fields, such as 0 9 * * MON-FRI, or a name such as @daily"
    if len(_fields(schedule)) != 5:
        raise ValueError(example)
    try:
        if not next_times(schedule, "UTC", datetime.now(UTC), 1):
            raise ValueError("This schedule never comes round")
    except CronSimError as error:
        raise ValueError(f"{error}. {example}") from None
    return " ".join(schedule.split())


def checked_zone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if (zone := zones.get(name.strip().lower())) is None:
        raise ValueError("Name a time zone such as Europe/Berlin or UTC")
    return zone


def next_times(schedule: str, zone: str, after: datetime, count: int) -> list[datetime]:
    """A fixed time that the clocks skip or repeat comes once that day."""
    fields = (
        ",".join(_unwrapped(term, field) for term in text.split(","))
        for field, text in zip(_CYCLES, _fields(schedule), strict=True)
    )
    local = CronSim(" ".join(fields), after.astimezone(ZoneInfo(zone)))
    # In a repeated hour, a later time on the wall can be an earlier moment.
    later = (moment for each in local if (moment := each.astimezone(UTC)) > after)
    return list(islice(later, count))


def _fields(schedule: str) -> list[str]:
    return _NICKNAMES.get(schedule.strip().lower(), schedule).upper().split()


def _unwrapped(term: str, field: Field) -> str:
    """A range that passes the end of its cycle, such as SAT-SUN, as a list, which cronsim takes."""
    if not (match := _RANGE.fullmatch(term)):
        return term
    start, end, cycle = field.int(match[1]), field.int(match[2]), _CYCLES[field]
    if start <= end:
        return term
    values = [*range(start, cycle.stop), *range(cycle.start, end + 1)]
    return ",".join(map(str, values[:: int(match[3] or 1)]))
