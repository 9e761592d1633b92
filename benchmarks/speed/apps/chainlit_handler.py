"""The least that streams in Chainlit. It runs in an environment of its own."""

import chainlit  # type: ignore[import-not-found]
from anthropic import AsyncAnthropic

client = AsyncAnthropic()


@chainlit.on_message  # type: ignore[untyped-decorator]
async def answer(message: chainlit.Message) -> None:
    reply = chainlit.Message(content="")
    stream = await client.messages.create(
        model="claude-sonnet-5-6",
        max_tokens=16_384,
        messages=[{"role": "user", "content": message.content}],
        stream=True,
    )
    async for event in stream:
        if event.type == "content_block_delta" and event.delta.type == "text_delta":
            await reply.stream_token(event.delta.text)
    await reply.update()
