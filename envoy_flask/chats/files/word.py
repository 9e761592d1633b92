"""A Word file as text."""

import io
from collections.abc import Iterator
from typing import Any

from envoy_flask.chats.files.reading import Reading, joined


def read(name: str, data: bytes, limit: int) -> Reading:
    return Reading(joined(name, _document(data), limit))


def _document(data: bytes) -> Iterator[str]:
    import docx

    document = docx.Document(io.BytesIO(data))
    yield from _blocks(document.element.body)
    margins = (part for section in document.sections for part in (section.header, section.footer))
    for margin in margins:
        if not margin.is_linked_to_previous:
            yield from _blocks(margin.part.element)


def _blocks(parent: Any) -> Iterator[str]:
    """From the XML, as the library's paragraphs leave out tracked insertions and form controls."""
    for child in parent:
        tag = _tag(child)
        if tag == "p":
            yield "".join(map(_run_text, child.iter()))
        elif tag == "tr":
            cells = (cell for cell in child if _tag(cell) in ("tc", "sdt"))
            yield " | ".join(" ".join(_blocks(cell)) for cell in cells)
        else:
            yield from _blocks(child)


def _run_text(element: Any) -> str:
    tag = _tag(element)
    if tag == "tab" and _tag(element.getparent()) == "r":
        return "\t"
    return (element.text or "") if tag == "t" else "\n" if tag == "br" else ""


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
