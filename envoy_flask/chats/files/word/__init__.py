"""A Word file as text. mammoth reads each part, and this lays out what it finds."""

import io
import zipfile
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from mammoth import documents
from mammoth.docx import body_xml
from mammoth.docx.numbering_xml import Numbering

from envoy_flask.chats.files.markup import Package, attribute, child, local, marked
from envoy_flask.chats.files.reading import Reading, counted, joined
from envoy_flask.chats.files.word.adapting import Adapter
from envoy_flask.chats.files.word.styles import Styles


def read(name: str, data: bytes, limit: int) -> Reading:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        package = Package(name, archive)
        main = dict(package.related("")).get("officeDocument", "word/document.xml")
        parts = dict(package.related(main))
        looks = (package.xml(parts[k]) if k in parts else None for k in ("styles", "numbering"))
        adapter = Adapter(Styles(*looks))
        text = joined(name, filter(str.strip, _lines(package, main, adapter)), limit)
    found = (+adapter.left_out).items()
    return Reading(text, [kind if kind == "hidden text" else counted(n, kind) for kind, n in found])


def _lines(package: Package, main: str, adapter: Adapter) -> Iterator[str]:
    yield from _Part(package, main, adapter).blocks(child(package.xml(main), "body"))
    # Comments come last, as a note can have one.
    for kind, path in sorted(set(package.related(main)), key=lambda p: (p[0] == "comments", p)):
        if kind in ("header", "footer"):
            if text := " ".join(_Part(package, path, adapter).blocks(package.xml(path))).strip():
                yield f"[{kind}] {text}"
        elif kind in ("footnotes", "endnotes", "comments"):
            part = _Part(package, path, adapter)
            for note in package.xml(path):
                if label := adapter.notes.get((local(note.tag), attribute(note, "id"))):
                    author = f"{by}: " if (by := attribute(note, "author")) else ""
                    yield f"{label} {author}{' '.join(part.blocks(note)).strip()}"


class _Part:
    def __init__(self, package: Package, path: str, adapter: Adapter) -> None:
        self._adapter = adapter
        self._links = {each.get("Id"): each.get("Target", "") for each in package.relations(path)}
        self._reader = body_xml.reader(numbering=Numbering.EMPTY, relationships=self)

    def find_target_by_relationship_id(self, key: str) -> str:
        """For mammoth, whose own look-up fails the whole file over one broken link."""
        return str(self._links.get(key, ""))

    def blocks(self, parent: Any) -> Iterator[str]:
        for block in (each for each in parent if len(each) or each.keys()):
            yield _text(self._reader.read_all(self._adapter.adapted(block)).value).strip("\n")


def _text(nodes: list[Any]) -> str:
    # Word splits runs at will, and "10" raised in two runs is still one exponent.
    groups = groupby(nodes, lambda node: getattr(node, "vertical_alignment", None))
    return "".join(marked("".join(map(_node, group)), mark) for mark, group in groups)


def _node(node: Any) -> str:
    if isinstance(node, documents.Text):
        return str(node.value)
    if isinstance(node, documents.Checkbox):
        return "☒" if node.checked else "☐"
    if isinstance(node, documents.Table):
        return "\n" + "\n".join(_rows(node))
    text = _text(getattr(node, "children", []))
    if isinstance(node, documents.Hyperlink) and text and node.href and node.href != text:
        return f"{text} <{node.href}>"
    return f"\n{text}\n" if isinstance(node, documents.Paragraph) else text


def _rows(table: Any) -> Iterator[str]:
    """A merged cell keeps all its columns, so that each value stays under its heading."""
    last_row_of: dict[int, int] = {}
    for at, row in enumerate(r for r in table.children if isinstance(r, documents.TableRow)):
        cells: list[str] = []
        for cell in [*(c for c in row.children if isinstance(c, documents.TableCell)), None]:
            while last_row_of.get(len(cells), -1) >= at:
                cells.append("(merged with above)")
            if cell is not None:
                columns = range(len(cells), len(cells) + min(cell.colspan, 63))
                last_row_of |= dict.fromkeys(columns, at + cell.rowspan - 1)
                lines = filter(None, _text(cell.children).replace("|", r"\|").split("\n"))
                cells += ["; ".join(lines), *["(merged with left)"] * (len(columns) - 1)]
        yield " | ".join(cells)
