"""Envoy's errors. Every message is written to be shown to a person."""

from collections.abc import Mapping


class SetupError(Exception):
    """The installation is wrong. The message is one line that names the fix."""


class Refusal(Exception):
    """A request was not carried out, and nothing changed."""

    status = 400
    type = "error"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        self.details: dict[str, object] = {}
        """More keys for its JSON."""


class NotSignedIn(Refusal):
    status = 401
    type = "unauthorized"


class NotAllowed(Refusal):
    status = 403
    type = "forbidden"


class Missing(Refusal):
    """It does not exist, or it is somebody else's. The response is the same for both."""

    status = 404
    type = "not_found"


class Conflict(Refusal):
    status = 409
    type = "conflict"


class TooLarge(Refusal):
    status = 413
    type = "too_large"


class BadInput(Refusal):
    """`fields` holds a message for each form field at fault; `field` is short for one."""

    status = 422
    type = "invalid"

    def __init__(
        self, message: str, *, field: str | None = None, fields: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.fields = {field: message} if field else dict(fields or {})


class LimitReached(Refusal):
    status = 429
    type = "limit"

    def __init__(self, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds until there is room again, where that is known."""


class Unavailable(Refusal):
    status = 503
    type = "unavailable"
