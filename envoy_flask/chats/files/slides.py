"""A PowerPoint file as text."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pptx

from envoy_flask.chats.files.markup import Package, child, equation, in_font, local, marked
from envoy_flask.chats.files.reading import Reading, counted, joined

_LEFT_OUT = {"pic": "picture", "chart": "chart", "relIds": "diagram", "oleObj": "embedded object"}


def read(name: str, data: bytes, limit: int) -> Reading:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        package = Package(name, archive)
        for path in package.paths:
            if path.endswith((".xml", ".rels")):
                package.checked(path)
    left_out: Counter[str] = Counter()
    text = joined(name, _slides(pptx.Presentation(io.BytesIO(data)), left_out), limit)
    return Reading(text, [counted(count, kind) for kind, count in (+left_out).items()])


def _slides(deck: Any, left_out: Counter[str]) -> Iterator[str]:
    for number, slide in enumerate(deck.slides, 1):
        if slide.element.get("show") in ("0", "false"):
            left_out["hidden slide"] += 1
            continue
        yield f"\n## Slide {number}"
        yield from _lines(slide.element, left_out)
        kinds = (relation.reltype for relation in slide.part.rels.values())
        left_out["comment list"] += any(kind.endswith("/comments") for kind in kinds)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
            yield from (f"[notes] {line}" for line in _lines(notes.element, left_out))


def _lines(element: Any, left_out: Counter[str]) -> Iterator[str]:
    """From the XML, as the library's text drops exponents, struck text and equations."""
    tag = local(element.tag)
    if (shape := element.find("*/{*}cNvPr")) is not None and shape.get("hidden") in ("1", "true"):
        left_out["hidden shape"] += 1
    elif tag in _LEFT_OUT:
        left_out[_LEFT_OUT[tag]] += 1
    elif tag == "p":
        if (text := "".join(map(_run, element))).strip():
            left_out["list number"] += child(element, "pPr", "buAutoNum") is not None
            left_out["link target"] += element.find(".//{*}hlinkClick") is not None
            yield text
    elif tag == "tr":
        yield " | ".join(_cell(cell, left_out) for cell in element.iterchildren("{*}tc"))
    else:
        for each in element[:1] if tag == "AlternateContent" else element:
            yield from _lines(each, left_out)


def _cell(cell: Any, left_out: Counter[str]) -> str:
    for name, side in (("vMerge", "above"), ("hMerge", "left")):
        if cell.get(name) in ("1", "true"):
            return f"(merged with {side})"
    return "; ".join(_lines(cell, left_out)).replace("|", r"\|")


def _run(run: Any) -> str:
    if local(run.tag) == "br":
        return "\n"
    text = equation(run)
    if (look := child(run, "rPr")) is None:
        return text
    if (font := child(look, "latin")) is not None:
        text = in_font(text, font.get("typeface"))
    if height := float(look.get("baseline", "0").rstrip("%")):
        text = marked(text, "superscript" if height > 0 else "subscript")
    return text if look.get("strike", "noStrike") == "noStrike" else marked(text, "struck")
