import pytest

from envoy_flask.tools.provenance import Reading


@pytest.mark.parametrize(
    ("typed", "value", "vouched"),
    [
        ("Refund order #1042.", 1042, True),
        ("Pay $40, please", 40.0, True),
        ('Write to "Ann Lee" (ann@example.com)!', "ann@example.com", True),
        ("给1042号订单退款", 1042, True),
        *(
            (text, 1042, False)
            for text in ("10420", "1042.50", "-1042", "3,1042", "A1042", "1042-7")
        ),
        ("bob@example.com", "example.com", False),
        ("https://example.com/a", "https://example.com", False),
        ("ann@example.com", "Ann@example.com", False),
        ("That is True", True, False),
        ("a b", " ", False),
    ],
)
def test_what_a_person_typed_vouches_for(typed, value, vouched):
    reading = Reading()
    reading.typed(typed)
    assert (reading.source_of(value).origin == "person") == vouched


@pytest.mark.parametrize(
    ("given", "result", "value", "vouched"),
    [
        ([7], {"customer": 1042}, 1042, True),
        ([7], "It belongs to ann@example.com.", "ann@example.com", True),
        ([7], '{"name": "Ann Lee"}', "Ann", False),
        (["1,042"], {"id": 1042}, 1042, False),
        ([1042], {"id": 1042.0}, 1042.0, False),
        ([{"key": "ＥＶＩＬ"}], ["evil"], "evil", False),
    ],
)
def test_what_a_trusted_result_vouches_for(given, result, value, vouched):
    reading = Reading()
    reading.next_step([given])
    reading.from_trusted("find", given, result)
    assert (reading.source_of(value).origin == "trusted") == vouched
