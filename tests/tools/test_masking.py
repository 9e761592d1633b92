from typing import Annotated

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, SecretStr

from envoy_flask import Ask, Invalid, Secret, Tool, ToolContext, ToolError, tool
from envoy_flask.tools.consulting import consent
from envoy_flask.tools.masking import MASK
from envoy_flask.tools.running import invoke

CTX = ToolContext(user="agent")


class Login(BaseModel):
    user: str
    key: SecretStr
    fallback: "Login | None" = None


@tool
def connect(
    password: Secret[str],
    logins: list[Login],
    pin: pydantic.Secret[int],
    headers: dict[str, Secret[str]],
    spare: Secret[str] | None = None,
):
    got = [password, logins[0].fallback.key.get_secret_value(), pin.get_secret_value()]
    assert got == ["one", "three", 4]
    return got


def arguments(password, key, inner, pin, header):
    fallback = {"user": "b", "key": inner, "fallback": None}
    logins = [{"user": "a", "key": key, "fallback": fallback}]
    return {"password": password, "logins": logins, "pin": pin, "headers": {"x": header}}


def test_secrets_are_masked_at_any_depth_and_reach_the_tool():
    given = arguments("one", "two", "three", 4, "five")
    stored = connect.validate(given)
    assert stored == given | {"spare": None}
    assert connect.has_secrets
    assert connect.mask(stored) == arguments(*[MASK] * 5) | {"spare": None}
    assert invoke(connect, CTX, stored).result == [MASK] * 3


def test_secret_stays_secret_with_constraints_defaults_and_models():
    @tool
    def change(
        login: Secret[Login],
        new: Annotated[Secret[str], pydantic.Field(min_length=2), AfterValidator(str.strip)],
        old: Secret[str] | None = "hunter2",
    ): ...

    stored = change.validate({"login": {"user": "a", "key": "b"}, "new": "abc"})
    assert change.mask(stored) == dict.fromkeys(stored, MASK)
    assert "hunter2" not in str(change.input_schema)


def test_refused_arguments_are_masked_too():
    masked = connect.mask({"pasword": "one", "logins": {"key": "two"}, "spare": ["three"]})
    assert masked == {"pasword": MASK, "logins": MASK, "spare": MASK}


def test_write_only_in_a_schema_is_secret():
    schema = {
        "properties": {"pair": {"prefixItems": [{}, {"$ref": "#/$defs/key"}]}},
        "$defs": {"key": {"type": "string", "minLength": 20, "writeOnly": True}},
    }
    sign = Tool.from_schema("sign", "", schema)
    assert sign.mask({"pair": ["a", "hunter2"]}) == {"pair": ["a", MASK]}
    with pytest.raises(Invalid, match="minLength") as caught:
        sign.validate({"pair": ["a", "hunter2"]})
    assert "hunter2" not in str(caught.value)


def test_validation_error_never_echoes_a_secret():
    def complain(value):
        raise ValueError(f"{value.upper()} is weak")

    @tool
    def change(
        password: Annotated[Secret[str], AfterValidator(complain)],
        name: Annotated[str, AfterValidator(complain)],
    ): ...

    with pytest.raises(Invalid, match="BOB is weak") as caught:
        change.validate({"password": "hunter2", "name": "bob"})
    assert "hunter2" not in str(caught.value).lower()


@pytest.mark.parametrize("kind", [ToolError, RuntimeError])
def test_secrets_stay_out_of_errors_and_logs(kind, caplog):
    class Settings(BaseModel):
        token: SecretStr
        plain: Secret[str] | None

    @tool
    def change(ctx, password: Secret[str]):
        raise kind(f"{password!r} {ctx.settings.token.get_secret_value()} {ctx.settings.plain}")

    ctx = ToolContext(settings=Settings(token="tok-123", plain="tok-456"))
    shown = repr(invoke(change, ctx, {"password": "hunter\n2"})) + caplog.text
    assert MASK in shown
    assert not any(secret in shown for secret in ("hunter", "tok-123", "tok-456"))


def test_secrets_stay_out_of_summaries_and_reasons():
    @tool(summary=str, consent=lambda ctx, args: Ask(str(args)))
    def change(password: Secret[str]): ...

    args = {"password": "hunter2"}
    assert change.summarize(args) == str({"password": MASK})
    assert consent(change, CTX, args)[0].reason == str({"password": MASK})
