"""The form by itself: which arguments come out for what is typed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envoy_flask.blueprints.approving.argument_form import ArgumentForm
from envoy_flask.errors import BadInput
from envoy_flask.tools.masking import MASK

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}


def schema_of(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def untouched(schema, shown):
    sent = {}
    for field in ArgumentForm(schema, shown, {}).fields:
        sent[field.name] = field.text.replace("\n", "\r\n")
        sent[f"was:{field.name}"] = field.fingerprint
        sent |= {f"{blank}:{field.name}": "on" for blank in field.ticked}
    return sent


def submitted(schema, shown, typed, now=None):
    """`None` in `typed` unticks a box. `now` is what the call has become meanwhile."""
    sent = untouched(schema, shown) | typed
    return ArgumentForm(schema, now or shown, {k: v for k, v in sent.items() if v is not None})


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.text("a\r\n\u200b"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
shapes = st.sampled_from(
    [True, TEXT, NUMBER, {"anyOf": [TEXT, NULL]}, {"enum": [1, "1"]}, schema_of(a=TEXT)]
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(st.text(), st.tuples(shapes, values), max_size=4), values)
def test_changing_one_value_leaves_every_other_exactly_as_it_was(arguments, extra):
    schema = schema_of(**{key: shape for key, (shape, _) in arguments.items()} | {"edited": TEXT})
    shown = {key: value for key, (_, value) in arguments.items()} | {"edited": "a", "+": extra}
    assert submitted(schema, shown, {}).edited() is None
    edited = submitted(schema, shown, {"text/edited": "b"}).edited()
    assert repr(edited) == repr(shown | {"edited": "b"})


@pytest.mark.parametrize(
    ("shape", "before", "typed", "after"),
    [
        ({"anyOf": [NUMBER, TEXT]}, "90", {"text/a": "0.10"}, "0.10"),
        ({"type": "integer"}, 1, {"number/a": " 9007199254740993 "}, 9007199254740993),
        (NUMBER, 1, {"number/a": "1.0"}, 1.0),
        ({"type": ["integer", "string"]}, 1, {"number/a": "007"}, "007"),
        ({"anyOf": [TEXT, NULL]}, None, {"null:text/a": None}, ""),
        ({"anyOf": [TEXT, NULL]}, None, {"text/a": "typed"}, "typed"),
        ({"anyOf": [TEXT, NULL]}, "", {"null:text/a": "on"}, None),
        ({"type": ["boolean", "null"]}, None, {"choice/a": "false"}, False),
        ({"enum": [1, "1"]}, 1, {"choice/a": '"1"'}, "1"),
        (TEXT, "x\ny", {"text/a": "x\r\nz"}, "x\nz"),
        (TEXT, "x\r\ny", {"text/a": "x\r\nz"}, "x\r\nz"),
        (TEXT, "x\u202ey", {"json/a": '"x\\u202ez"'}, "x\u202ez"),
        ({"type": "array"}, [1], {"json/a": "[1, 2.50]"}, [1, 2.5]),
        (TEXT | {"writeOnly": True}, MASK, {"secret/a": "123"}, "123"),
        (NUMBER | {"writeOnly": True}, MASK, {"secret/a": "123"}, 123),
    ],
)
def test_what_is_typed_keeps_its_type_and_digits(shape, before, typed, after):
    assert repr(submitted(schema_of(a=shape), {"a": before}, typed).edited()) == repr({"a": after})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("number/a", text)
            for text in ("", "1,000", "1e999", "0.1234567890123456789", "9" * 5000)
        ),
        *(("json/b", text) for text in ("[1,", "[NaN]", '{"k": 1, "k": 2}', "[" * 100_000)),
        *(("others", text) for text in ("[]", '{"a": 2}')),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_text_is_marked_and_kept(name, text):
    form = submitted(schema_of(a=NUMBER, b=True), {"a": 1, "b": [], "c": 3}, {name: text})
    with pytest.raises(BadInput):
        form.edited()
    assert [(field.name, field.text) for field in form.fields if field.error] == [(name, text)]


def test_optional_and_unnamed_keys_can_be_added_and_left_out():
    schema = {"type": "object", "properties": {"a": TEXT, "b": TEXT}}
    typed = {"absent:text/a": "on", "text/b": "new", "others": '{"d": 4}'}
    assert submitted(schema, {"a": "x", "c": 3}, typed).edited() == {"b": "new", "d": 4}


def test_schema_that_refers_to_itself_has_a_form():
    schema = schema_of(name=TEXT, child={"$ref": "#"})
    edited = submitted(schema, {"name": "a", "child": {"name": "b"}}, {"text/name": "c"}).edited()
    assert edited == {"name": "c", "child": {"name": "b"}}


def test_text_typed_into_a_control_that_has_gone_is_still_shown():
    schema = schema_of(a={"type": ["string", "integer"]})
    form = submitted(schema, {"a": "x"}, {"text/a": "mine"}, now={"a": 5})
    assert form.strays == {"a": "mine"}
