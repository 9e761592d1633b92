"""What Word and PowerPoint files share: XML parts, raised and struck text, and equations."""

import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any

from lxml import etree
from mammoth.docx.dingbats import dingbats

from envoy_flask.errors import TooLarge

_MOST_ELEMENTS = 1_000_000
_MOST_PIECES = 100_000
"""Paragraphs, runs and cells, each of which takes far longer to read than other elements."""
_MARKS = {"superscript": "^({})", "subscript": "_({})", "struck": "[struck out: {}]"}


class Package:
    """Counts elements before it parses them, as a tree takes many times the size of its XML."""

    def __init__(self, name: str, archive: zipfile.ZipFile) -> None:
        self._name, self._archive, self._elements = name, archive, 0
        self._pieces = 0
        self.paths = {path.lower(): path for path in archive.namelist()}

    def checked(self, path: str) -> bytes:
        data = self._archive.read(self.paths[path.lower()])
        self._elements += data.count(b"<") - data.count(b"</")
        if self._elements > _MOST_ELEMENTS:
            raise TooLarge(f"{self._name} has more than {_MOST_ELEMENTS:,} elements. Split it.")
        return data

    def xml(self, path: str) -> Any:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        root = etree.fromstring(self.checked(path), parser)
        self._pieces += sum(1 for _ in root.iter("{*}p", "{*}r", "{*}tc"))
        if self._pieces > _MOST_PIECES:
            raise TooLarge(
                f"{self._name} has more than {_MOST_PIECES:,} paragraphs, cells and runs of text. "
                "Split it."
            )
        return root

    def relations(self, path: str) -> list[Any]:
        folder, file = posixpath.split(path)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        return list(self.xml(listing)) if listing.lower() in self.paths else []

    def related(self, path: str) -> Iterator[tuple[str, str]]:
        """The kind and path of each part that this one points at, if it exists."""
        for relation in self.relations(path):
            target = posixpath.join("/", posixpath.dirname(path), relation.get("Target", ""))
            if (target := posixpath.normpath(target).lstrip("/")).lower() in self.paths:
                yield relation.get("Type", "").rpartition("/")[2], target


def local(name: str) -> str:
    return str(name).rpartition("}")[2]


def attribute(element: Any, name: str = "val") -> str | None:
    """In any namespace, as Strict files use others."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if local(key) == name), None)


def child(element: Any, *names: str) -> Any:
    for name in names:
        element = None if element is None else next(element.iterchildren("{*}" + name), None)
    return element


def value(element: Any, *names: str) -> str | None:
    return attribute(child(element, *names))


def marked(text: str, mark: str | None) -> str:
    """Several marks have spaces between them, and the innermost comes first."""
    for each in (mark or "").split():
        if each in _MARKS and text.strip():
            text = _MARKS[each].format(text)
    return text


def in_font(text: str, font: str | None) -> str:
    """Symbol fonts draw other characters than they store: "m" for "μ"."""
    if (font, 0x41) not in dingbats:
        return text
    codes = (code - 0xF000 if 0xF000 <= code <= 0xF0FF else code for code in map(ord, text))
    return "".join(chr(dingbats.get((font, code), code)) for code in codes)


def equation(element: Any) -> str:
    """On one line, with brackets wherever the layout did the grouping."""
    tag = local(element.tag)
    if tag == "t":
        return element.text or ""
    if tag.endswith("Pr") or tag in ("del", "moveFrom"):
        return ""
    parts = [equation(part) for part in element if not local(part.tag).endswith("Pr")]

    def setting(name: str, default: str) -> str:
        found = value(element, f"{tag}Pr", name)
        return default if found is None else found

    match tag:
        case "f":
            bar = " over " if setting("type", "bar") == "noBar" else "/"
            return "(" + bar.join(part if part.isalnum() else f"({part})" for part in parts) + ")"
        case "sup" | "sub" | "lim":
            raised = tag == "sup" or local(element.getparent().tag) == "limUpp"
            return marked("".join(parts), "superscript" if raised else "subscript")
        case "rad":
            return f"root({', '.join(filter(None, reversed(parts)))})"
        case "d":
            inside = setting("sepChr", "|").join(parts)
            return setting("begChr", "(") + inside + setting("endChr", ")")
        case "nary":
            return setting("chr", "∫") + " ".join(parts)
        case "acc" | "bar":
            return "".join(parts) + setting("chr", "\u0302" if tag == "acc" else "\u0305")
    between = {"mr": ", ", "m": "; ", "eqArr": "; ", "oMathPara": "; ", "func": " "}
    return between.get(tag, "").join(parts)
