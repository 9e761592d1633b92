"""A spreadsheet cell's value as its format shows it. Babel writes the digits and the dates."""

import decimal
import re
from datetime import date, datetime, time, timedelta

from babel.dates import format_datetime
from babel.numbers import format_decimal

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^]-]*)[^]]*\] | [_*]. | \[[^]]*\]'
    r"| (?P<code> AM/PM | y+ | m+ | d+ | h+ | s+ | General | [#0?.][#0?.,]*(?:E[+-]0+)? )"
    r"| (?P<plain>.)",
    re.IGNORECASE | re.VERBOSE,
)
# Excel shows these in its reader's own locale.
_LOCAL_DATES = ("General", "mm-dd-yy", "m/d/yy h:mm")
Token = tuple[str, str]
"""A code, or else literal text."""


def as_shown(value: object, form: str | None) -> str:
    form = form or "General"
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, form.split(";"))
        case datetime() if form in _LOCAL_DATES:
            return value.isoformat(" ", "minutes").removesuffix(" 00:00")
        case datetime():
            return _moment(value, _tokens(form.split(";")[0]))
        case time() if form not in _LOCAL_DATES:
            return _moment(datetime.combine(date(2000, 1, 1), value), _tokens(form.split(";")[0]))
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _tokens(section: str) -> list[Token]:
    return [
        (it["code"] or "", it["quoted"] or it["escaped"] or it["currency"] or it["plain"] or "")
        for it in _TOKEN.finditer(section)
    ]


def _number(value: float, sections: list[str]) -> str:
    """Fractions, conditions and digits in several groups are left as the plain number."""
    plain = f"{value:.15g}"
    has_own_sign = value < 0 and len(sections) > 1
    section = sections[1] if has_own_sign else sections[0]
    tokens = _tokens(section)
    codes = [code for code, _ in tokens if code]
    if len(codes) != 1 or not re.search("[#0]", codes[0]) or re.search(r"\[[<>=]", sections[0]):
        return plain
    pattern = codes[0].upper().replace("?", "#")
    # Each comma at the end divides by a thousand.
    shift = 2 * (("", "%") in tokens) - 3 * (len(pattern) - len(pattern.rstrip(",")))
    with decimal.localcontext(prec=400, rounding=decimal.ROUND_HALF_UP):
        amount = abs(decimal.Decimal(plain)).scaleb(shift)
        try:
            digits = format_decimal(amount, pattern.rstrip(","), locale="en")
        except (ValueError, ArithmeticError):
            return plain
    shown = "".join(digits if code else text for code, text in tokens).strip()
    return f"-{shown}" if value < 0 and not has_own_sign else shown


def _moment(value: datetime, tokens: list[Token]) -> str:
    codes = [code.lower() for code, _ in tokens if code]
    patterns = iter(_date_pattern(codes, index) for index in range(len(codes)))
    return "".join(
        format_datetime(value, next(patterns), locale="en") if code else text
        for code, text in tokens
    )


def _date_pattern(codes: list[str], index: int) -> str:
    code, before, after = codes[index], codes[index - 1 : index], codes[index + 1 : index + 2]
    match code[0]:
        case "m" if len(code) < 3 and ("h" in "".join(before) or "s" in "".join(after)):
            return code
        case "m":
            return code[:5].upper()
        case "d":
            return code if len(code) < 3 else "E" * min(len(code), 4)
        case "h":
            return code[:2] if "am/pm" in codes else code[:2].upper()
        case "y":
            return "yy" if len(code) < 3 else "yyyy"
        case "s":
            return code[:2]
        case "a":
            return "a"
    return "." + "S" * (len(code) - 1)
