"""Running a tool's body and turning whatever happens into one true outcome.

The caller has passed the gate, and owns the thread, the app context and the timeout.
"""

import inspect
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic_core import to_jsonable_python
from sqlalchemy.exc import NoResultFound
from werkzeug.exceptions import HTTPException

from envoy_flask.text import head_and_tail, shown_type, storable, storable_json
from envoy_flask.tools import loop
from envoy_flask.tools.blocks import Block, Table, blocks_within
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import (
    Forbidden,
    Invalid,
    NotFound,
    TokenRejected,
    ToolError,
    Uncertain,
    log_fault,
)
from envoy_flask.tools.masking import redact, redact_bytes, redact_json, secrets_of
from envoy_flask.tools.questions import Question
from envoy_flask.tools.results import File, Result
from envoy_flask.tools.work import Work

Status = Literal["ok", "failed", "denied", "declined", "unknown"]

STATUS_OF_TYPE: dict[str, Status] = {Forbidden.type: "denied", Uncertain.type: "unknown"}
_SHORTEST_SECRET = 6
MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9.+-]{0,60}/[a-z0-9][a-z0-9.+-]{0,100}")
NOT_INLINE = (
    "The tool ran, but gave a file as a URL or a path, which Envoy never fetches. "
    "The tool must inline it, as File(data=<bytes>)."
)
_NOT_SAVED = "The tool only reads, so its changes to the database were not saved."
_DO_NOT_REPEAT = "The tool ran and acted, so do not repeat the call."


@dataclass(frozen=True)
class ResultLimits:
    stored_bytes: int = 1_000_000
    model_chars: int = 20_000
    file_bytes: int = 20_000_000
    """For all the files of one result together."""


DEFAULT_LIMITS = ResultLimits()


@dataclass(frozen=True)
class Outcome:
    status: Status
    result: Any
    """JSON, for the card and the API."""
    model_text: str
    files: tuple[File, ...] = ()
    warning: str | None = None
    blocks: list[dict[str, Any]] | None = None
    """The blocks of `Result.show`."""
    question: Question | None = None
    """The question that the tool raised. If nobody can answer, the other fields apply."""
    rejects_token: bool = False

    @classmethod
    def error(cls, status: Status, type: str, message: str) -> "Outcome":
        result = {"error": storable(message), "type": type}
        return cls(status, result, as_text(result))

    def warned(self, warning: str) -> "Outcome":
        """The same, with a warning for both the card and the model."""
        shown = f"{self.warning} {warning}" if self.warning else warning
        return replace(self, warning=shown, model_text=f"{self.model_text}\n\n{warning}")


def invoke(
    tool: Tool,
    ctx: ToolContext,
    args: dict[str, Any],
    limits: ResultLimits = DEFAULT_LIMITS,
    work: Work | None = None,
) -> Outcome:
    """Run a tool on its stored arguments, and commit a write that ends `ok`. Never raises."""
    try:
        values = tool.load(args)
    except Invalid as error:
        return Outcome.error("failed", "invalid", str(error))
    return _Run(tool, ctx, args, limits, work or Work()).outcome(values)


class _Run:
    def __init__(
        self, tool: Tool, ctx: ToolContext, args: dict[str, Any], limits: ResultLimits, work: Work
    ) -> None:
        self.tool, self.ctx, self.limits, self.work = tool, ctx, limits, work
        self.is_write = tool.access == "write"
        self.subject = f"Call {ctx.call_id} of tool {tool.name}"
        self.secrets = secrets_in(tool, ctx, args)
        self.never_shown = [*tool.secrets(args), *_never_shown(ctx)]
        self.has_begun = self.has_succeeded = False

    def outcome(self, values: dict[str, Any]) -> Outcome:
        try:
            # The work ends inside, where the host's listeners and row policies have their context.
            with self.ctx.as_host(), self.work.watching():
                self.has_begun = True
                try:
                    outcome = self._finish(self._call(values))
                finally:
                    if self.is_write:
                        self.work.roll_back()
            if self.is_write and self.has_succeeded and self.ctx.around:
                # What `around_call` added as it ended.
                self.work.commit()
            # Unbound, which raises, if the host's context manager swallowed an exception.
            return outcome
        except BaseException as error:
            return _bounded(self._of_exception(error), self.limits)

    @property
    def _has_written(self) -> bool:
        return self.is_write and self.work.has_committed

    def _call(self, values: dict[str, Any]) -> Any:
        returned = self.tool.contract.call(self.ctx, values)
        return loop.wait_for(returned) if inspect.isawaitable(returned) else returned

    def _finish(self, returned: Any) -> Outcome:
        value = returned.value if isinstance(returned, Result) else returned
        has_failed = _has_error(value) and not (self._has_written and _is_record(self.tool, value))
        self.has_succeeded = not has_failed
        if self.is_write and self.has_succeeded:
            # A new row that the tool returns needs its id.
            self.work.flush()
        outcome = _of_returned(
            self.tool,
            returned,
            has_failed,
            self.limits,
            self.subject,
            self.secrets,
            self.never_shown,
        )
        if has_failed:
            return _bounded(_in_doubt(outcome), self.limits) if self._has_written else outcome
        if self.is_write:
            self.work.commit()
        elif outcome.status == "ok" and self.work.has_changes():
            return outcome.warned(_NOT_SAVED)
        return outcome

    def _of_exception(self, error: BaseException) -> Outcome:
        if self.is_write and self.has_succeeded:
            return self._unknown(
                error, "A fault came as the tool's changes were being committed. It"
            )
        if self._has_written and isinstance(error, Question):
            # An answer would start it again, and repeat what it committed.
            return self._unknown(error, "The tool asked a question after it had committed, and")
        if isinstance(error, Question):
            unasked = f"Nobody is there to answer this: {redact(error.message, self.secrets)}"
            return replace(Outcome.error("failed", "error", unasked), question=error)
        if isinstance(error, ToolError) and error.__cause__:
            log_fault(self.subject, error, self.secrets)
        if not self._has_written:
            error = as_tool_error(error)
        may_have_acted = self.is_write and self.has_begun
        if isinstance(error, Uncertain) and not may_have_acted:
            error = ToolError(str(error))
        if isinstance(error, ToolError):
            status = STATUS_OF_TYPE.get(error.type, "failed")
            failure = Outcome.error(status, error.type, redact(str(error), self.secrets))
            return replace(failure, rejects_token=isinstance(error, TokenRejected))
        if may_have_acted:
            return self._unknown(error, "The tool broke off, and")
        reference = log_fault(self.subject, error, self.secrets)
        return Outcome.error("failed", "error", f"The tool failed (reference {reference}).")

    def _unknown(self, error: BaseException, opening: str) -> Outcome:
        reference = log_fault(self.subject, error, self.secrets)
        message = f"{opening} may or may not have acted (reference {reference})."
        return Outcome.error("unknown", "unknown", message)


def _has_error(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get("error"))


def _is_record(tool: Tool, value: Any) -> bool:
    """Whether `error` is only a field of what the tool is declared to return."""
    if "error" not in (tool.output_schema or {}).get("properties", {}):
        return False
    try:
        tool.contract.dump(storable_json(value))
    except Exception:
        return False
    return True


def _in_doubt(failure: Outcome) -> Outcome:
    """An error that was returned after a commit does not show that nothing was done."""
    words = failure.result["error"]
    message = f"The tool committed, so it may have acted. It then gave this error: {words}"
    result = failure.result | {"error": message, "type": "unknown"}
    return replace(failure, status="unknown", result=result, model_text=as_text(result))


def _never_shown(ctx: ToolContext) -> list[str]:
    """Secrets to redact even from a result. Very short ones would garble ordinary text."""
    settings = [secret for secret in secrets_of(ctx.settings) if len(secret) >= _SHORTEST_SECRET]
    return [*settings, ctx.credential] if ctx.credential else settings


def outcome_of(
    tool: Tool, value: Any, limits: ResultLimits = DEFAULT_LIMITS, secrets: Sequence[str] = ()
) -> Outcome:
    """The outcome of a result that was made elsewhere, as by the API's client. Never raises."""
    subject = f"A call of tool {tool.name}"
    return _of_returned(tool, value, _has_error(value), limits, subject, secrets, secrets)


def secrets_in(tool: Tool, ctx: ToolContext, args: dict[str, Any]) -> list[str]:
    """The call's secret values, which must not be stored or logged."""
    return [*tool.secrets(args), *secrets_of(ctx.settings), *filter(None, [ctx.credential])]


def as_tool_error(error: BaseException) -> BaseException:
    """Treat the errors of `one()` and `get_or_404` as `NotFound`."""
    is_404 = isinstance(error, HTTPException) and error.code == 404
    return NotFound() if is_404 or isinstance(error, NoResultFound) else error


def _of_returned(
    tool: Tool,
    returned: Any,
    has_failed: bool,
    limits: ResultLimits,
    subject: str,
    secrets: Sequence[str],
    never_shown: Sequence[str],
) -> Outcome:
    if isinstance(returned, File):
        returned = Result({"file": returned.name}, files=[returned])
    rich = returned if isinstance(returned, Result) else Result(returned)
    try:
        if isinstance(returned, Table):
            table = Table(list(returned.rows), label=returned.label)
            rich = Result(table.rows, show=[table])
        if has_failed:
            outcome = _of_own_error(rich.value, secrets)
        else:
            dump = _as_json if isinstance(returned, Table) else tool.contract.dump
            value = storable_json(dump(storable_json(rich.value)))
            short = value if rich.for_model is None else _as_json(rich.for_model)
            # Before it becomes text, which would escape an escaped secret a second time.
            outcome = Outcome("ok", value, as_text(redact_json(short, never_shown)))
        outcome = _without(outcome, never_shown)
        if all(map(_is_inline, rich.files)):
            outcome = _with_files(outcome, rich.files, never_shown, limits)
        elif has_failed or tool.access == "write":
            advice = NOT_INLINE if has_failed else f"{NOT_INLINE} {_DO_NOT_REPEAT}"
            inline = list(filter(_is_inline, rich.files))
            outcome = _with_files(outcome, inline, never_shown, limits).warned(advice)
        else:
            outcome = Outcome.error("failed", "error", NOT_INLINE)
        return _bounded(_with_blocks(outcome, rich.show, secrets, limits), limits)
    except BaseException as error:
        reference = log_fault(f"{subject}: reading its result", error, secrets)
        if has_failed:
            words = {k: v for k in ("error", "type") if isinstance(v := rich.value.get(k), str)}
            unreadable = {"error": f"The tool failed (reference {reference})."}
            return _bounded(_of_own_error(unreadable | words, secrets), limits)
        fault = f"its result does not fit its output schema (reference {reference})."
        if tool.access == "read":
            return Outcome.error("failed", "error", f"The tool ran, but {fault}")
        warning = f"{_DO_NOT_REPEAT} But {fault}"
        return Outcome("ok", {"warning": warning}, warning, warning=warning)


def _of_own_error(returned: dict[Any, Any], secrets: Sequence[str]) -> Outcome:
    # The tool has said that it failed; an odd value beside that must not turn it into `ok`.
    result = storable_json(
        to_jsonable_python(storable_json(returned), serialize_unknown=True, bytes_mode="base64")
    )
    result["error"] = redact(as_text(redact_json(result["error"], secrets)), secrets)
    if not isinstance(result.get("type"), str):
        result["type"] = "error"
    return Outcome(
        "denied" if result["type"] == Forbidden.type else "failed", result, as_text(result)
    )


def _with_blocks(
    outcome: Outcome, blocks: Sequence[Block], secrets: Sequence[str], limits: ResultLimits
) -> Outcome:
    if not blocks:
        return outcome
    shown = blocks_within(blocks, secrets, limits.stored_bytes)
    outcome = replace(outcome, blocks=shown)
    if left_out := sum(block.get("left_out", 0) for block in shown):
        limit = f"a result's tables may hold {limits.stored_bytes:,} bytes"
        return outcome.warned(f"{left_out:,} rows were left out, as {limit}.")
    return outcome


def _without(outcome: Outcome, secrets: Sequence[str]) -> Outcome:
    if not secrets:
        return outcome
    result = redact_json(outcome.result, secrets)
    text = outcome.model_text
    if outcome.status != "ok":
        # These two keys are read later, even if a secret is part of their names.
        result |= {key: redact(outcome.result[key], secrets) for key in ("error", "type")}
        text = as_text(result)
    return replace(outcome, result=result, model_text=redact(text, secrets))


def _is_inline(file: Any) -> bool:
    return isinstance(file, File) and isinstance(file.data, bytes | bytearray)


def _with_files(
    outcome: Outcome, files: Sequence[File], secrets: Sequence[str], limits: ResultLimits
) -> Outcome:
    kept, left_out, room = [], [], limits.file_bytes
    for given in files:
        file = _tidied(given, secrets)
        if len(file.data) <= room:
            kept.append(file)
            room -= len(file.data)
        else:
            left_out.append(file.name)
    outcome = replace(outcome, files=tuple(kept))
    if not left_out:
        return outcome
    names = head_and_tail(", ".join(left_out), 300)
    warning = f"Left out, as a result's files may hold {limits.file_bytes:,} bytes: {names}."
    return outcome.warned(warning)


def _tidied(file: File, secrets: Sequence[str]) -> File:
    """Without secrets, and with a name and a type that are safe in a header and in a folder."""
    data, path = redact_bytes(bytes(file.data), secrets), redact(str(file.name), secrets)
    # A provider refuses an image whose bytes are of another type than it is said to be.
    media_type = shown_type(data) or str(file.media_type).partition(";")[0].strip().lower()
    if not MEDIA_TYPE.fullmatch(media_type):
        media_type = "application/octet-stream"
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", path)[-1]))
    return File(data, media_type, name[-200:].strip(" .") or "file")


def _bounded(outcome: Outcome, limits: ResultLimits) -> Outcome:
    outcome = replace(outcome, model_text=head_and_tail(outcome.model_text, limits.model_chars))
    if _size(outcome.result) <= limits.stored_bytes:
        return outcome
    whole, room = as_text(outcome.result), limits.stored_bytes
    while True:
        cut: Any = head_and_tail(whole, room)
        if outcome.status != "ok":
            cut = {"error": cut, "type": outcome.result["type"][:64]}
        if (size := _size(cut)) <= limits.stored_bytes or not room:
            break
        room = min(room, len(whole)) * limits.stored_bytes // size
    warning = f"The result was cut to the limit of {limits.stored_bytes:,} bytes."
    return replace(outcome, result=cut, warning=" ".join(filter(None, (outcome.warning, warning))))


def _as_json(value: Any) -> Any:
    return storable_json(to_jsonable_python(storable_json(value)))


def as_text(value: Any) -> str:
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())
