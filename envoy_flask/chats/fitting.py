"""Making a step's request smaller until its model takes it, and saying what was left out."""

import random
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, replace
from typing import Any

from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.chats.files import photos
from envoy_flask.chats.history import History
from envoy_flask.config import Settings
from envoy_flask.errors import TooLarge
from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.providers.messages import Request, Usage, files_of
from envoy_flask.providers.refused_files import without_suspects
from envoy_flask.providers.truncation import SMALLEST_WINDOW, Counted, was_cut
from envoy_flask.providers.window import Fitted, estimate_tokens, fit

# Claude lowers its limit for every image once a request has over 20, also behind a gateway.
_MANY_IMAGES = re.compile(r"many-images? requests: ([1-9]\d{2,4}) pixels")
_SHRINK = 0.6
_TOO_SMALL_TO_OVERFLOW = 300
_LONGEST_WAIT_SECONDS = 60


class Fitting:
    def __init__(
        self,
        choice: OfferedModel,
        bare: Request,
        read_history: Callable[[int], History],
        model_limits: dict[str, Any] | None,
    ) -> None:
        """`bare` has no messages. `model_limits` is dropped if the model or its window changes."""
        self._model, self._bare, self._read_history = choice.model, bare, read_history
        self._of = [choice.id, choice.model.context_window]
        self.model_limits = (
            model_limits if model_limits and model_limits["of"] == self._of else None
        )
        self._refused_files = self._guesses = 0
        provider = choice.provider
        self._may_truncate = isinstance(provider, WireProvider) and provider.preset.may_truncate
        self._cut_to: int | None = None
        self._fitted: Fitted
        self._unnamed: ProviderError | None = None
        self._load()

    @property
    def request(self) -> Request:
        return self._fitted.request

    def adjust(self, error: ProviderError) -> bool:
        """Shrink the request, and return whether to retry. Raises if shrinking has not helped."""
        lowered = _MANY_IMAGES.search(error.message)
        if lowered and int(lowered[1]) != (self.model_limits or {}).get("image_side"):
            self._learn(image_side=int(lowered[1]))
            self._load()
            return True
        spared, suspects = without_suspects(self.request, error)
        if suspects:
            self._whole, self._fitted = spared, replace(self._fitted, request=spared)
            self._refused_files += suspects
            return True
        if error.status == 413 and (
            files := [f for m in self.request.messages for f in files_of(m)]
        ):
            self._learn(bytes=sum(len(file.data) for file in files) * 4 // 5)
            self._load()
            return True
        size = estimate_tokens(self.request)
        if error.kind == "context_too_long":
            return self._shrink_to(int(size * _SHRINK), size)
        if error.kind != "invalid_request" or error.status not in (400, 422):
            return False
        # The error may be an overflow in unfamiliar words. Two shorter requests will show that.
        self._unnamed, self._guesses = self._unnamed or error, self._guesses + 1
        has_grown = size - estimate_tokens(self._bare) > _TOO_SMALL_TO_OVERFLOW
        if self._guesses == 1 and has_grown and self._shrink_to(int(size * _SHRINK), size):
            return True
        if self._guesses == 2 and self._shrink_to(1, size):
            self._learn(tokens=int(size * _SHRINK))
            return True
        raise self._unnamed

    def adjust_to_usage(self, usage: Usage | None) -> bool:
        """Whether the server dropped part of the request, and there is a smaller one to try."""
        if not (self._may_truncate and usage):
            return False
        model_limits, fitted = self.model_limits or {}, self._fitted
        most = max(model_limits.get("most_read", 0), usage.input)
        self._learn(most_read=most)
        earlier = Counted(*model_limits["counted"]) if "counted" in model_limits else None
        if not was_cut(self.request, usage.input, earlier):
            # Later steps count their turn's reasoning, which the next turn may be sent without.
            if self.request.first_step:
                self._learn(counted=astuple(Counted.of(self.request, usage.input)))
            return False
        size, window = estimate_tokens(self.request), max(most, SMALLEST_WINDOW)
        # Dense text has more tokens than estimated, so the true window may not shorten it.
        if self._shrink_to(window, size) or self._shrink_to(min(window, size), size):
            return True
        self._fitted, self._cut_to = fitted, usage.input
        return False

    @property
    def notice(self) -> str | None:
        fitted, changes = self._fitted, []
        if fitted.shortened:
            changes.append(f"{_count(fitted.shortened, 'old tool result')} shortened")
        if fitted.dropped_turns:
            changes.append(f"{_count(fitted.dropped_turns, 'early turn')} left out")
        notes = [f"To fit the model's window, {' and '.join(changes)}."] if changes else []
        if self._cut_to is not None:
            notes.append(
                f"The model's server read only {self._cut_to:,} tokens of this request, and "
                "dropped the rest. Send less at once, or have its context window raised."
            )
        if unsent := sum(map(len, self.history.unsent.values())):
            notes.append(f"To fit the size of a request, {_count(unsent, 'file')} left out.")
        if self._refused_files:
            files = _count(self._refused_files, "file")
            notes.append(f"The provider refused an image or a PDF, so {files} left out.")
        sent = (file for message in self.request.messages for file in files_of(message))
        if obstacles := list(filter(None, map(self._model.obstacle, sent))):
            why = " and ".join(dict.fromkeys(obstacles))
            notes.append(f"This model {why}, so {_count(len(obstacles), 'file')} left out.")
        return " ".join(notes) or None

    def _load(self) -> None:
        model_limits = self.model_limits or {}
        self.history = self._read_history(model_limits.get("bytes", self._model.max_request_bytes))
        if side := model_limits.get("image_side"):
            self._scale_images(side)
        self._whole = replace(self._bare, messages=self.history.messages())
        self._fitted = fit(self._whole, model_limits.get("tokens", self._model.context_window))

    def _scale_images(self, side: int) -> None:
        model = replace(self._model, max_image_side=side)
        for files in self.history.files.values():
            for position, file in enumerate(files):
                if file.is_image:
                    # One that cannot be scaled is left out later, as any refused file is.
                    with suppress(ImportError, OSError, ValueError, SyntaxError, TooLarge):
                        files[position] = photos.fitted(file, model)

    def _shrink_to(self, window: int, size: int) -> bool:
        self._fitted = fit(self._whole, window)
        self._learn(tokens=window)
        return estimate_tokens(self.request) < size

    def _learn(self, **limits: object) -> None:
        self.model_limits = {**(self.model_limits or {}), **limits, "of": self._of}


def retry_wait(settings: Settings, error: ProviderError, retry: int) -> float:
    """Seconds until the same request may be sent again. Raises `error` if it may not."""
    wait = error.retry_after
    if wait is None:
        wait = min(0.5 * 2 ** min(retry - 1, 6) * random.uniform(1, 1.25), 30)
    if not error.transient or retry > settings.provider_retries or wait > _LONGEST_WAIT_SECONDS:
        raise error
    return wait


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{' was' if number == 1 else 's were'}"
