"""Hands Word's XML to mammoth, with whatever mammoth would drop already turned into text."""

from collections import Counter
from typing import Any

from mammoth.docx.xmlparser import XmlElement, XmlText

from envoy_flask.chats.files import markup
from envoy_flask.chats.files.markup import attribute, child, local, value
from envoy_flask.chats.files.word.styles import Styles

_WRAPPERS = {"customXml", "fldSimple", "dir", "bdo", "moveTo", "ruby", "rubyBase", "sdt"}
_WRAPPERS |= {"sdtContent", "smartTag", "ins"}
_DROPPED = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "sdtEndPr", "rt", "softHyphen", "tblPrEx"}
_DROPPED |= {"bookmarkStart", "bookmarkEnd"}
_CHARACTERS = {"cr": "\n", "br": "\n", "ptab": "\t", "tab": "\t", "noBreakHyphen": "-"}
_GRAPHICS = {"chart": "chart", "relIds": "diagram", "OLEObject": "embedded object"}


def _text(text: str) -> list[Any]:
    return [XmlElement("w:t", {}, [XmlText(text)])]


def _whole(text: str | None) -> int:
    return int(text) if text and text.removeprefix("-").isdecimal() else 0


class Adapter:
    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self.left_out: Counter[str] = Counter()
        self.notes: dict[tuple[str, str | None], str] = {}
        """The label of each note and comment that visible text refers to, by kind and id."""
        self._numbers: Counter[str] = Counter()

    def children(self, element: Any) -> list[Any]:
        return [node for each in element for node in self.adapted(each)]

    def adapted(self, element: Any) -> list[Any]:
        match tag := local(element.tag):
            case _ if tag in _DROPPED:
                return []
            case _ if tag in _WRAPPERS:
                return self.children(element)
            case _ if tag in _CHARACTERS:
                return _text(_CHARACTERS[tag])
            case "p":
                return self._paragraph(element)
            case "r":
                return self._run(element)
            case "tr" if child(element, "trPr", "del") is not None:
                return []
            case "tr":
                skipped = min(int(value(element, "trPr", "gridBefore") or 0), 63)
                cells = [XmlElement("w:tc", {}, [])] * skipped + self.children(element)
                return [XmlElement("w:tr", {}, cells)]
            case "oMath" | "oMathPara":
                return _text(markup.equation(element))
            case "sym":
                character = chr(int(attribute(element, "char") or "FFFD", 16))
                return _text(markup.in_font(character, attribute(element, "font")))
            case "AlternateContent":
                return self.children(element[-1]) if len(element) else []
            case "drawing" | "pict" | "object":
                return self._graphic(element)
            case "altChunk" | "subDoc":
                self.left_out["embedded document"] += 1
                return []
            case "footnoteReference" | "endnoteReference" | "commentReference":
                kind = tag.removesuffix("Reference")
                if (key := (kind, attribute(element, "id"))) not in self.notes:
                    self._numbers[kind] += 1
                    self.notes[key] = f"[{kind} {self._numbers[kind]}]"
                return [XmlElement("w:r", {}, _text(self.notes[key]))]
        prefix = "r" if tag == "hyperlink" else "w"
        named = {f"{prefix if local(k) == 'id' else 'w'}:{local(k)}": v for k, v in element.items()}
        inside = [XmlText(element.text or "")] if tag in ("t", "instrText") else []
        return [XmlElement(f"w:{tag}", named, inside or self.children(element))]

    def _paragraph(self, element: Any) -> list[Any]:
        gone = any(child(element, "pPr", "rPr", tag) is not None for tag in ("del", "moveFrom"))
        label = "" if gone else self._styles.label(element)
        if not (inside := self.children(element)):
            return []
        return [XmlElement("w:p", {}, _text(f"{label} ") + inside if label else inside)]

    def _run(self, run: Any) -> list[Any]:
        paragraph = next(run.iterancestors("{*}p"), None)
        names = (value(run, "rPr", "rStyle"), value(paragraph, "pPr", "pStyle"))
        sources = [run, *(style for name in names for style in self._styles.inherited(name))]
        looks = [look for source in sources[::-1] if (look := child(source, "rPr")) is not None]
        settings = {local(setting.tag): setting for look in looks for setting in look}

        def is_on(name: str) -> bool:
            return name in settings and attribute(settings[name]) not in ("0", "false", "off")

        if is_on("vanish"):
            self.left_out["hidden text"] += child(run, "t") is not None
            return [node for mark in run.iterchildren("{*}fldChar") for node in self.adapted(mark)]
        for text in run.iterchildren("{*}t"):
            text.text = markup.in_font(text.text or "", attribute(settings.get("rFonts"), "ascii"))
        mark = attribute(settings.get("vertAlign"))
        if child(run, "t") is None:
            mark = None
        elif abs(height := _whole(attribute(settings.get("position")))) >= 6:
            # Raised by hand, in half points. Less than three points is only alignment.
            mark = "superscript" if height > 0 else "subscript"
        if is_on("strike") or is_on("dstrike"):
            mark = f"{mark} struck" if mark in ("superscript", "subscript") else "struck"
        # mammoth passes this value through as it is, so it carries the mark.
        look = XmlElement("w:rPr", {}, [XmlElement("w:vertAlign", {"w:val": mark}, [])])
        return [XmlElement("w:r", {}, [look, *self.children(run)])]

    def _graphic(self, element: Any) -> list[Any]:
        """The text of its boxes. Anything else in it is counted."""
        tag = local(element.tag)
        if tag == "txbxContent":
            return self.children(element)
        if tag == "textpath":
            return _text(element.get("string", ""))
        if tag == "object" or tag in _GRAPHICS or tag in ("blip", "imagedata"):
            kind = "embedded object" if tag == "object" else _GRAPHICS.get(tag, "picture")
            self.left_out[kind] += bool(element.keys()) or tag != "imagedata"
            return []
        return [node for each in element for node in self._graphic(each)]
