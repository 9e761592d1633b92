"""The official SDKs read the loopback provider as Envoy does, and know every field Envoy sends."""

import json

import pytest

from envoy_flask.providers.messages import Options
from tests.providers.conversing import KEY, MAIN, Conversation
from tests.support.provider_server import Reply


def by_anthropic(url, body):
    import anthropic

    with anthropic.Anthropic(api_key=KEY, base_url=url).messages.stream(**body) as stream:
        blocks = stream.get_final_message().content
    calls = [(block.name, block.input) for block in blocks if block.type == "tool_use"]
    return "".join(block.text for block in blocks if block.type == "text"), calls


def by_openai_chat(url, body):
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    state = ChatCompletionStreamState()
    for chunk in openai.OpenAI(api_key=KEY, base_url=url).chat.completions.create(
        **body, stream=True
    ):
        state.handle_chunk(chunk)
    message = state.get_final_completion().choices[0].message
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls]
    return message.content, calls


def by_openai_responses(url, body):
    import openai

    with openai.OpenAI(api_key=KEY, base_url=url).responses.stream(**body) as stream:
        response = stream.get_final_response()
    calls = [item for item in response.output if item.type == "function_call"]
    return response.output_text, [(call.name, json.loads(call.arguments)) for call in calls]


SDKS = dict(zip(MAIN, (by_anthropic, by_openai_chat, by_openai_responses), strict=True))


@pytest.mark.parametrize("preset", MAIN)
def test_sdk_sends_the_same_request_and_reads_the_same_reply(provider, preset):
    provider.respond = lambda _: Reply(["One ", "more."], [("add", {"a": 1})], "Hm.")
    chat = Conversation(provider, options=Options(4000, "low", 0.3, web_search=True))
    chat.step(preset)
    ours = chat.step(preset)
    sent = chat.sent
    body = {name: value for name, value in sent.body.items() if name != "stream"}
    assert SDKS[preset](f"{provider.url}/{preset}", body) == (ours.text, ours.runnable)
    assert (chat.sent.path, chat.sent.body) == (sent.path, sent.body)
