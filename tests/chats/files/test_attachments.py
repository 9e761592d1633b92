"""Office files, photos and text that is not Unicode."""

import base64
import io
import zipfile
from datetime import date

import docx
import openpyxl
import pillow_heif
import pytest
from PIL import Image

from envoy_flask.chats.files.attachments import accept
from envoy_flask.config import Settings
from envoy_flask.errors import Refusal
from envoy_flask.providers import Model
from envoy_flask.providers.messages import Blob
from tests.support.chat_page import PNG

CLAUDE = Model("claude", images=True, max_image_side=8000, max_image_bytes=7_500_000)


def saved(thing, *args, **options):
    thing.save(out := io.BytesIO(), *args, **options)
    return out.getvalue()


def accepted(name, data):
    return accept([Blob(name, "", data)], CLAUDE, Settings())[0]


def send(api, name, data, **more):
    file = {"name": name, "data": base64.b64encode(data).decode()} | more
    answer = api.post(
        f"/api/chats/{(chat_id := api.new_chat())}/messages", json={"text": "Read", "files": [file]}
    )
    api.wait(chat_id)
    return answer


def test_workbook_goes_as_text_with_every_sheet(site, provider):
    book = openpyxl.Workbook()
    shown = [
        (date(2026, 3, 4), "yyyy-mm-dd"),
        (0.125, "0.0%"),
        (1234.5, "#,##0.00"),
        (0.3, "General"),
        (42, "00000"),
        (date(2026, 3, 4), "d mmm yyyy"),
    ]
    for column, (value, form) in enumerate(shown, 1):
        book.active.cell(1, column, value).number_format = form
    book.create_sheet("Other").append(["Zoë"])
    assert send(site.api(), "book.xlsx", saved(book)).status_code == 202
    rows = "2026-03-04,12.5%,1234.5,0.3,00042,2026-03-04\n\n## Sheet: Other\nZoë"
    assert rows in provider.requests[-1].last_user_text


def test_document_keeps_its_order_and_its_tables():
    document = docx.Document()
    document.add_paragraph("Before")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, "ab", strict=True):
        cell.text = text
    document.add_paragraph("After")
    assert accepted("a.docx", saved(document)).text == "Before\na | b\nAfter"


def test_file_that_unpacks_too_far_or_is_damaged_is_refused():
    for size, words in ((60_000_000, "ENVOY_MAX_UNPACKED_BYTES"), (5, "cannot be read")):
        with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("word/document.xml", bytes(size))
        with pytest.raises(Refusal, match=words):
            accepted("a.docx", out.getvalue())


def test_photo_is_converted_turned_and_scaled():
    (exif := Image.Exif())[0x0112] = 6
    photo = accepted("big.jpg", saved(Image.new("L", (8064, 6048)), "JPEG", exif=exif))
    assert Image.open(io.BytesIO(photo.data)).size == (1732, 2309)
    heic = accepted("a.heic", saved(pillow_heif.from_pillow(Image.new("RGB", (64, 32)))))
    assert (heic.name, Image.open(io.BytesIO(heic.data)).format) == ("a.jpg", "JPEG")
    assert accepted("small.png", PNG).data == PNG


def test_encoding_is_named_by_the_sender_and_never_guessed(site, provider):
    refusal = send(site.api(), "a.csv", data := "name\nZoë €".encode("cp1252"))
    assert (refusal.status_code, refusal.json["encodings"][0]["lines"]) == (422, "Zoë €")
    assert send(site.api(), "a.csv", data, encoding="zlib").status_code == 422
    send(site.api(), "a.csv", data, encoding="windows-1252")
    assert "Zoë €" in provider.requests[-1].last_user_text
