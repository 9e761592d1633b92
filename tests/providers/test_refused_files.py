"""A file that a provider will not take is refused early where it can be, and never ends a chat."""

import base64
import json
import struct

import pytest

from envoy_flask.chats.sending import send
from envoy_flask.errors import BadInput
from envoy_flask.providers.images import longest_side
from envoy_flask.providers.messages import Blob
from tests.support.chat_page import PNG, report
from tests.support.provider_server import Reply

CORRUPT = Blob("corrupt.png", "image/png", PNG[:30] + b"damaged")
SOUND = Blob("sound.png", "image/png", PNG)


def jpeg(width, height, exif=b""):
    frame = b"\xff\xff\xc2" + struct.pack(">HBHH", 17, 8, height, width)
    return b"\xff\xd8\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + frame


def holds(request, file):
    return base64.b64encode(file.data).decode() in json.dumps(request.body)


def refusing(file):
    refusal = Reply(status=400, error="Could not process image")
    return lambda request: refusal if holds(request, file) else Reply("Seen.")


def say(site, chat_id, *files):
    send(site.rt.chats, site.person("agent"), chat_id, "Look", files)
    return site.api().wait(chat_id)["messages"][-1]


def test_size_is_read_from_a_header_however_it_is_cut():
    photo = jpeg(8064, 6048, exif=jpeg(160, 120))
    assert [*map(longest_side, (photo, PNG, b"GIF89a\x01\x00\x00\x01"))] == [8064, 1, 256]
    assert {longest_side(photo[:end]) for end in range(len(photo))} == {0}


def test_photo_that_is_too_large_is_refused_before_it_is_sent(site):
    with pytest.raises(BadInput, match=r"8,000 pixels a side\. Remove photo\.jpg"):
        say(site, site.api().new_chat(), Blob("photo.jpg", "image/jpeg", jpeg(8064, 6048)))


def test_chat_goes_on_without_a_corrupt_image_and_says_so(site, provider):
    provider.respond = refusing(CORRUPT)
    chat_id = site.api().new_chat()
    assert say(site, chat_id, CORRUPT, Blob("a.txt", "text/plain", b"Notes"))["text"] == "Seen."
    assert all(part in provider.requests[-1].user_texts[0] for part in ("corrupt.png", "Notes"))
    assert "so 1 file was left out" in site.signed_in().get(f"/chats/{chat_id}").text

    assert say(site, chat_id, SOUND)["text"] == "Seen."
    assert holds(provider.requests[-1], SOUND)


def test_chat_goes_on_without_a_refused_image_from_a_tool(make_site, provider):
    provider.script(Reply(calls=[("report", {})]))
    provider.respond = refusing(SOUND)
    assert make_site(report).api().ask()["messages"][-1]["text"] == "Seen."


@pytest.mark.parametrize(("error", "requests"), [("No such model", 1), ("Bad image", 2)])
def test_refusal_that_no_file_explains_is_shown(site, provider, error, requests):
    provider.respond = lambda request: Reply(status=400, error=error)
    assert error in str(say(site, site.api().new_chat(), SOUND)["error"])
    assert len(provider.requests) == requests
