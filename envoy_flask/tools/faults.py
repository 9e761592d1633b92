"""Logging a fault in a plugin's code under a reference that may be shown in its place."""

import logging
import traceback
import uuid
from collections.abc import Iterable

from envoy_flask.tools.masking import redact

log = logging.getLogger("envoy_flask.tools")


def log_fault(subject: str, error: BaseException, secrets: Iterable[str] = ()) -> str:
    reference = uuid.uuid4().hex[:8]
    trace = "".join(traceback.format_exception(error))
    if (redacted := redact(trace, secrets)) == trace:
        log.error("%s failed (reference %s)", subject, reference, exc_info=error)
    else:
        log.error("%s failed (reference %s)\n%s", subject, reference, redacted)
    return reference
