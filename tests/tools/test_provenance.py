import pytest

from envoy_flask.tools.provenance import SourceTexts

SCHEMA = {
    "properties": {
        "to": {},
        "body": {"default": "See help.example.com"},
        "options": {"properties": {"copies": {"default": 2}}},
    }
}


def judge(source_texts, **arguments):
    return source_texts.judge(arguments, SCHEMA, ["to"])


@pytest.mark.parametrize(
    ("typed", "value", "vouched"),
    [
        ("Refund order #1042.", 1042, True),
        ("Refund 1042", 1042.0, True),
        ('Write to "Ann Lee" (ann@example.com)!', "ann@example.com", True),
        ('Write to "Ann Lee" (ann@example.com)!', "Ann Lee", True),
        ("给1042号订单退款", 1042, True),
        *(
            (text, 1042, False)
            for text in ("10420", "1042.50", "-1042", "3,1042", "A1042", "1042-7")
        ),
        ("bob@example.com", "example.com", False),
        ("https://example.com/a", "https://example.com", False),
        ("ann@example.com", "Ann@example.com", False),
        ("Ann Leeds met Jo Lee", "Ann Lee", False),
        ("That is True", True, False),
        ("a b", " ", False),
        ("Summarise the last 5 tickets", 5, False),
        ("Summarise the last 999 tickets", "999", False),
        ("Pay $40, please", 40.0, False),
        ("Credit account #5.", 5, True),
        ("Credit account “5”.", 5.0, True),
        ("Credit account #55 with 5", 5, False),
        ("Read all the tickets", "all", False),
        ('Read "all the tickets"', "all", False),
        ("Ask bob@all", "all", False),
        ("Tell @all", "all", True),
        ("Tell 'all'.", "all", True),
        ("Tell Ann", "Ann", True),
    ],
)
def test_targets_that_a_person_vouches_for(typed, value, vouched):
    found = judge(SourceTexts([typed]), to=value)
    assert (found.vouched, found.sources["to"].origin == "person") == (vouched, vouched)


@pytest.mark.parametrize(
    ("result", "value", "vouched"),
    [
        ({"customer": 1042}, 1042, True),
        ("It belongs to ann@example.com.", "ann@example.com", True),
        ('{"name": "Ann Lee"}', "Ann", False),
        ({"items": 5}, 5, False),
        ({"scope": "all"}, "all", False),
    ],
)
def test_targets_that_a_trusted_result_vouches_for(result, value, vouched):
    assert judge(SourceTexts(trusted=[("find", result)]), to=value).vouched == vouched


@pytest.mark.parametrize(
    ("others", "vouched", "steered"),
    [
        ({}, True, False),
        ({"body": "Thank you. We meet at 13:00."}, True, True),
        ({"body": True}, True, True),
        *(({"body": typed}, True, False) for typed in (5, 1200, "1200.00", "https://a.example/x")),
        ({"body": "Here are $1200: https://a.example/x."}, True, True),
        ({"body": 75.5}, True, False),
        ({"body": "See help.example.com", "options": {"copies": 2}}, True, False),
        ({"options": {"copies": 3}}, False, True),
        ({"options": {"evil.example": None}}, False, True),
        *(({"body": number}, False, True) for number in (6, 1e-9, "6.50", "Call 020-7946-0958")),
        *(({"body": odd}, False, True) for odd in ("9E+5", ".5", "9,5", "-$42", "42€", "USD42")),
        ({"body": "[Yours](https://a.example/x?q=secret)"}, False, True),
        ({"body": "Visit evil.example today"}, False, True),
        ({"body": "Visit evil.\u200bexample today"}, False, True),
        ({"body": "420"}, False, False),
    ],
)
def test_numbers_and_links_beside_the_target(others, vouched, steered):
    source_texts = SourceTexts(
        ["Send Ann 5 copies of https://a.example/x and $1,200."],
        [("find", {"total": "420.00", "left": "75.50"})],
        [("a ticket", "Refund $420 now.")],
    )
    found = judge(source_texts, to="Ann", **others)
    assert (found.vouched, found.steered) == (vouched, steered)


def test_long_repetitive_texts_and_many_values_are_judged():
    source_texts = SourceTexts(["1" * 10**6, "1 " * 10**5], outsiders=[("a file", "1" * 10**6)])
    found = judge(source_texts, to=["1" * size for size in range(4, 2000)], body="1 " * 10**4 + "2")
    assert (found.vouched, found.sources["to"].origin) == (False, "untrusted")
