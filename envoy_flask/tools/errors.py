"""What a tool raises for the model, what a bad declaration raises, and logging any other fault."""

import logging
import traceback
import uuid
from collections.abc import Iterable

from envoy_flask.tools.masking import redact

log = logging.getLogger("envoy_flask.tools")


class ToolError(Exception):
    """The call failed without acting. The message is for the model, and shows on the card."""

    type = "error"
    default_message = "The tool failed."

    def __str__(self) -> str:
        return super().__str__() or self.default_message


class Forbidden(ToolError):
    """This person may not do this. The call is `denied`."""

    type = "forbidden"
    default_message = "This is not permitted."


class Invalid(ToolError):
    """The arguments are wrong, and the model may correct them."""

    type = "invalid"
    default_message = "The arguments are not valid."


class NotFound(ToolError):
    """What the arguments name does not exist."""

    type = "not_found"
    default_message = "Nothing was found."


class TokenRejected(ToolError):
    """The service refused `ctx.credential`. The next call gets a new one, or waits for one."""

    def __str__(self) -> str:
        return (
            f"{Exception.__str__(self) or 'The service did not accept the token.'} "
            "Try once more: the token is then renewed, or the user is asked to connect again."
        )


class Uncertain(ToolError):
    """A write was cut off, and may have acted. The call is `unknown`."""

    type = "unknown"
    default_message = "The call was cut off, and may or may not have acted."


class DeclarationError(ValueError):
    """A tool or toolset is declared wrongly."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(f"{message} {fix}")
        self.message = message
        self.fix = fix


def log_fault(subject: str, error: BaseException, secrets: Iterable[str] = ()) -> str:
    """Returns a reference to the log entry, which may be shown in the fault's place."""
    reference = uuid.uuid4().hex[:8]
    trace = "".join(traceback.format_exception(error))
    if (redacted := redact(trace, secrets)) == trace:
        log.error("%s failed (reference %s)", subject, reference, exc_info=error)
    else:
        log.error("%s failed (reference %s)\n%s", subject, reference, redacted)
    return reference
