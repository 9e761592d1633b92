"""The floor: flask-sock and the SDK, with no accounts, no history, no database and no rendering."""

from anthropic import Anthropic
from flask import Flask
from flask_sock import Sock
from simple_websocket import Server

app = Flask(__name__)
sock = Sock(app)
client = Anthropic()


@sock.route("/chat")  # type: ignore[untyped-decorator]
def chat(socket: Server) -> None:
    while True:
        stream = client.messages.create(
            model="claude-sonnet-5-6",
            max_tokens=16_384,
            messages=[{"role": "user", "content": socket.receive()}],
            stream=True,
        )
        for event in stream:
            if event.type == "content_block_delta" and event.delta.type == "text_delta":
                socket.send(event.delta.text)
        socket.send("[end]")
