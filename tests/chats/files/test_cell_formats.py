from datetime import datetime, time, timedelta

import pytest

from envoy_flask.chats.files.cell_formats import as_shown

MOMENT = datetime.fromisoformat("2026-03-04T15:07:09")


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (2.675, "0.00", "2.68"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (-1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "$(1,234.50)"),
        (-3, "0.0;[Red]-0.0", "-3.0"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (0.07, "0%", "7%"),
        (1_250_000, '0.0,,"M"', "1.3M"),
        (12345, "0.00E+00", "1.23E+04"),
        (1.5, "# ?/?", "1.5"),
        (7, "@", "7"),
        (MOMENT, "dd.mm.yyyy hh:mm:ss", "04.03.2026 15:07:09"),
        (MOMENT, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "Wednesday, March 04, 2026"),
        (MOMENT, "m/d/yy h:mm", "2026-03-04 15:07"),
        (time(15, 7), "h:mm AM/PM", "3:07 PM"),
        (timedelta(hours=26, minutes=5), "[h]:mm:ss", "26:05:00"),
    ],
)
def test_value_reads_as_it_shows(value, form, shown):
    assert as_shown(value, form) == shown
