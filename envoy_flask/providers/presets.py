"""The providers that Envoy knows by name: an address, a protocol and each one's peculiarities."""

from dataclasses import dataclass
from typing import Literal

Protocol = Literal["messages", "chat", "responses"]


@dataclass(frozen=True)
class Preset:
    key: str
    label: str
    base_url: str
    """Empty where the server is the operator's own."""
    protocol: Protocol = "chat"
    needs_key: bool = True
    models: tuple[str, ...] = ()
    """Offered as soon as the key is in the environment."""
    images: bool = False
    pdfs: bool = False
    context_window: int | None = None
    """These three are assumed of a model until an operator says otherwise."""
    max_image_bytes: int | None = None
    max_image_side: int | None = None
    call_id: str = r"[!-~]{1,40}"
    """The ids that it accepts in a history."""
    output_limit_field: str = "max_tokens"
    reports_usage_unasked: bool = False
    reasoning_fields: tuple[str, ...] = ("reasoning_content", "reasoning_details")
    """The fields in which it takes its own reasoning back."""
    demands_reasoning: bool = False
    thinks_unless_disabled: bool = False
    """Whether it thinks by default. It then refuses a forced call."""
    demands_signatures: bool = False
    demands_reply_to_results: bool = False
    plain_schemas: bool = False
    """Takes only a subset of JSON Schema, without references."""
    web_search: bool = False
    max_tools: int | None = None
    max_request_bytes: int = 32_000_000
    may_truncate: bool = False
    """It may drop the start of a request that is too long, where others refuse it."""
    is_router: bool = False
    """OpenRouter: it says what it billed, and passes cache marks on to Claude."""
    hint: str = ""
    """For the operator who sets it up."""

    @property
    def variable_prefix(self) -> str:
        """What precedes `_API_KEY` and `_BASE_URL`."""
        return self.key.removesuffix("-chat").upper().replace("-", "_")


_PLAIN_ID = r"[A-Za-z0-9_-]{1,64}"
_OPENAI = "https://api.openai.com/v1"
_OLLAMA_REASONING = ("reasoning",)

PRESETS = {
    preset.key: preset
    for preset in (
        Preset(
            "anthropic",
            "Anthropic",
            "https://api.anthropic.com",
            "messages",
            models=("claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"),
            images=True,
            pdfs=True,
            context_window=200_000,
            max_image_bytes=7_500_000,
            max_image_side=8000,
            call_id=_PLAIN_ID,
            web_search=True,
        ),
        Preset(
            "openai",
            "OpenAI",
            _OPENAI,
            "responses",
            images=True,
            pdfs=True,
            context_window=272_000,
            max_tools=128,
            call_id=_PLAIN_ID,
            web_search=True,
        ),
        Preset(
            "openai-chat",
            "OpenAI (Chat Completions)",
            _OPENAI,
            images=True,
            pdfs=True,
            context_window=128_000,
            max_tools=128,
            output_limit_field="max_completion_tokens",
        ),
        Preset(
            "deepseek",
            "DeepSeek",
            "https://api.deepseek.com",
            demands_reasoning=True,
            max_tools=128,
            thinks_unless_disabled=True,
        ),
        Preset(
            "gemini",
            "Gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            images=True,
            demands_signatures=True,
            plain_schemas=True,
            max_request_bytes=20_000_000,
        ),
        Preset("gpustack", "GPUStack", "", needs_key=False, may_truncate=True),
        Preset(
            "groq", "Groq", "https://api.groq.com/openai/v1", reasoning_fields=(), max_tools=128
        ),
        Preset("hetzner", "Hetzner", "https://inference.hetzner.com/api/v1"),
        Preset(
            "mistral",
            "Mistral",
            "https://api.mistral.ai/v1",
            images=True,
            call_id=r"[A-Za-z0-9]{9}",
            reports_usage_unasked=True,
            reasoning_fields=("thinking",),
            demands_reply_to_results=True,
        ),
        Preset(
            "ollama",
            "Ollama",
            "http://localhost:11434/v1",
            needs_key=False,
            reasoning_fields=_OLLAMA_REASONING,
            may_truncate=True,
            hint=(
                "Ollama's default context is as small as 4,096 tokens, so chats are soon "
                "shortened. For longer ones, start it with OLLAMA_CONTEXT_LENGTH=32768."
            ),
        ),
        Preset(
            "ollama-cloud",
            "Ollama Cloud",
            "https://ollama.com/v1",
            reasoning_fields=_OLLAMA_REASONING,
        ),
        Preset(
            "openrouter",
            "OpenRouter",
            "https://openrouter.ai/api/v1",
            images=True,
            pdfs=True,
            call_id=r"[A-Za-z0-9_-]{1,40}",
            is_router=True,
        ),
        Preset("xai", "xAI", "https://api.x.ai/v1", images=True),
        Preset("compatible", "Another compatible server", "", needs_key=False, may_truncate=True),
    )
}
