"""Word and PowerPoint files: no number changes, and what is left out is named."""

import base64
import io
import re
import zipfile

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from envoy_flask.errors import Refusal
from tests.chats.files.test_attachments import accepted, saved


def run(text, look=""):
    return f"<w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t></w:r>"


def document(inside):
    made = docx.Document()
    made.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}>{inside}</w:p>"))
    return made


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        (run(3) + "<w:r><w:noBreakHyphen/></w:r>" + run(5), "3-5"),
        (run(10) + run(6, '<w:vertAlign w:val="superscript"/>'), "10^(6)"),
        (run(10) + run(6, '<w:position w:val="8"/>'), "10^(6)"),
        (run(900, "<w:strike/>") + run(750), "[struck out: 900]750"),
        (run("m", '<w:rFonts w:ascii="Symbol"/>'), "\u03bc"),
        (f"<w:moveFrom>{run(1)}</w:moveFrom><w:moveTo>{run(1)}</w:moveTo>", "1"),
        (
            "<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>",
            "(1/2)",
        ),
        (run(1) + run(2, "<w:vanish/>"), "(Left out of this text: hidden text.)\n\n1"),
    ],
)
def test_numbers_keep_their_meaning(inside, text):
    assert accepted("a.docx", saved(document(inside))).text == text


def test_labels_merged_cells_headers_and_comments():
    made = docx.Document()
    made.add_paragraph("One", "List Number")
    made.add_comment(made.add_paragraph("Two", "List Number").runs, "Why?", "Ann")
    table = made.add_table(1, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text, table.cell(0, 2).text = "Sum", "9"
    made.sections[0].first_page_header.paragraphs[0].text = "Draft"
    assert accepted("a.docx", saved(made)).text.split("\n") == [
        "1. One",
        "2. Two[comment 1]",
        "Sum | (merged with left) | 9",
        "[header] Draft",
        "[comment 1] Ann: Why?",
    ]


def test_flood_of_empty_paragraphs_is_refused():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b"<w:p/>" * 1_100_000)
    with pytest.raises(Refusal, match="1,000,000 elements"):
        accepted("a.docx", out.getvalue())


def test_slides_come_with_notes_and_without_hidden_ones():
    deck = pptx.Presentation()
    for title in ("Plan", "Secret"):
        (slide := deck.slides.add_slide(deck.slide_layouts[0])).shapes.title.text = title
        slide.notes_slide.notes_text_frame.text = "Smile"
    slide.element.set("show", "0")
    file = accepted("a.pptx", saved(deck))
    assert file.left_out == "1 hidden slide"
    assert file.text.endswith("## Slide 1\nPlan\n[notes] Smile")


def test_file_that_is_cut_short_is_called_damaged():
    with pytest.raises(Refusal, match="damaged"):
        accepted("a.docx", saved(docx.Document())[:-200])


def test_person_and_model_are_told_the_same(site, provider):
    api = site.api()
    chat_id = api.new_chat()
    data = base64.b64encode(saved(document(run("Seen") + run("x", "<w:vanish/>")))).decode()
    api.post(
        f"/api/chats/{chat_id}/messages",
        json={"text": "Read", "files": [{"name": "a.docx", "data": data}]},
    )
    api.wait(chat_id)
    page = api.get(f"/chats/{chat_id}").text
    assert "Left out: hidden text." in page
    shown = api.get(re.search(r'(/chats/[^"]+\?text)"', page)[1])
    assert (shown.mimetype, shown.text) == (
        "text/plain",
        "(Left out of this text: hidden text.)\n\nSeen",
    )
    assert shown.text in provider.requests[-1].last_user_text


def packed(body, relations=(), **parts):
    """A part is its root's content. A relation is a kind, which is also its id, and a target."""
    relations = [*relations, *((kind, f"{kind}.xml") for kind in parts)]
    listed = "".join(f'<Relationship Id="{k}" Type="/{k}" Target="{to}"/>' for k, to in relations)
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/_rels/document.xml.rels", f"<Relationships>{listed}</Relationships>")
        for kind, xml in (parts | {"document": f"<w:body>{body}</w:body>"}).items():
            root = f"<w:{kind} {nsdecls('w', 'r', 'a')}>{xml}</w:{kind}>"
            archive.writestr(f"word/{kind}.xml", root)
    return out.getvalue()


def test_footnote_link_text_box_and_picture_that_points_nowhere():
    box = f"<w:pict><w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent></w:pict>"
    data = packed(
        f'<w:p>{run(10)}<w:r><w:footnoteReference w:id="7"/></w:r></w:p>'
        f'<w:p><w:hyperlink r:id="hyperlink">{run("Terms")}</w:hyperlink></w:p>'
        f"<w:p><w:r><AlternateContent><Choice>{box}</Choice><Fallback>{box}</Fallback>"
        "</AlternateContent></w:r></w:p>"
        '<w:p><w:r><w:drawing><a:blip r:embed="image"/></w:drawing></w:r></w:p>',
        [("hyperlink", "https://example.com/terms"), ("image", "../NULL")],
        footnotes=f'<w:footnote w:id="7"><w:p>{run("Net")}</w:p></w:footnote>',
    )
    assert accepted("a.docx", data).text.split("\n") == [
        "(Left out of this text: 1 picture.)",
        "",
        "10[footnote 1]",
        "Terms <https://example.com/terms>",
        "Boxed",
        "[footnote 1] Net",
    ]


def test_labels_of_several_levels():
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:lvlText w:val="{form}"/></w:lvl>'
        for at, form in enumerate(["%1.", "%1.%2"])
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    )
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{at}"/><w:numId w:val="1"/></w:numPr></w:pPr>'
        f"{run('x')}</w:p>"
        for at in (0, 1, 1, 0, 1)
    )
    text = accepted("a.docx", packed(body, numbering=numbering)).text
    assert text.split("\n") == ["1. x", "1.1 x", "1.2 x", "2. x", "2.1 x"]


def test_struck_out_exponent_stays_an_exponent():
    inside = run(10, "<w:strike/>") + run(6, '<w:strike/><w:vertAlign w:val="superscript"/>')
    text = accepted("a.docx", packed(f"<w:p>{inside}</w:p>")).text
    assert text == "[struck out: 10][struck out: ^(6)]"


def test_flood_of_short_paragraphs_is_refused():
    with pytest.raises(Refusal, match="100,000 paragraphs"):
        accepted("a.docx", packed(f"<w:p>{run(1)}</w:p>" * 50_001))


def test_only_readers_of_a_shared_chat_see_the_text(site):
    api, reader = site.api(), site.api("colleague")
    reader.get("/api/chats")
    chat_id = api.new_chat()
    data = base64.b64encode(saved(document(run("Seen") + run("x", "<w:vanish/>")))).decode()
    api.post(
        f"/api/chats/{chat_id}/messages",
        json={"text": "Read", "files": [{"name": "a.docx", "data": data}]},
    )
    api.wait(chat_id)
    api.put(share := f"/api/chats/{chat_id}/readers/user:colleague")
    page = reader.get(f"/shared/{chat_id}").text
    assert "Left out: hidden text." in page
    link = re.search(r'(/shared/[^"]+\?text)"', page)[1]
    assert reader.get(link).text.endswith("Seen")
    assert site.api("treasurer").get(link).status_code == 404
    assert site.api("outsider").get(link).status_code == 404
    api.delete(share)
    assert reader.get(link).status_code == 404
