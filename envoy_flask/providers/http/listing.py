"""Reading a provider's list of models. Each provider has its own words for what a model can do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from envoy_flask.providers.base import Model, ProviderError
from envoy_flask.providers.http.reply import count, json_object

_WINDOW_FIELDS = (
    "max_input_tokens",  # Anthropic
    "context_length",  # OpenRouter
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_model_len",  # vLLM
)


def read_listing(text: str, assumed: Callable[[str], Model]) -> list[Model]:
    # Some servers answer with the bare list.
    listing = json_object(text) or json_object(f'{{"data": {text}}}') or {}
    try:
        return [
            _described(assumed(entry["id"].removeprefix("models/")), entry)
            for entry in listing["data"] or ()
        ]
    except (LookupError, TypeError, AttributeError):
        raise ProviderError(
            "invalid_request", "The address answered, but not with a list of models."
        ) from None


def _described(model: Model, entry: dict[str, Any]) -> Model:
    windows = [*map(entry.get, _WINDOW_FIELDS), _at(entry, "meta", "n_ctx")]
    inputs = _at(entry, "architecture", "input_modalities")
    parameters = entry.get("supported_parameters")
    can = entry.get("capabilities")
    return replace(
        model,
        label=str(entry.get("display_name") or entry.get("name") or ""),
        context_window=next(filter(None, map(count, windows)), model.context_window),
        tools=_first(_at(can, "function_calling"), parameters and "tools" in parameters, True),
        images=_first(
            _at(can, "image_input", "supported"),
            _at(can, "vision"),
            inputs and "image" in inputs,
            model.images,
        ),
        pdfs=_first(_at(can, "pdf_input", "supported"), model.pdfs),
    )


def _at(node: Any, *path: str) -> Any:
    for name in path:
        node = node.get(name) if isinstance(node, dict) else None
    return node


def _first(*answers: object) -> bool:
    return next(answer for answer in answers if isinstance(answer, bool))
