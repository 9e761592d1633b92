import random
import re
from html import unescape

import pytest

from envoy_flask.live.markdown import MarkdownStream, render_markdown
from envoy_flask.live.markdown import html as markdown_html
from envoy_flask.live.markdown import stream as markdown_stream
from envoy_flask.live.markdown.code import _PATTERNS
from envoy_flask.live.markdown.pieces import MAX_PIECE

FRAGMENTS = [
    *["\n"] * 6, *[" "] * 4, *["word", " and more", " text,", "終わり。"] * 3, "\n\n", "\r\n", "\t",
    "- ", "* ", "1. ", "2) ", "  ", "    ", "> ", "# ", "---", "===", "```", "```python\n", "~~~",
    "| a | b |\n", "|---|--:|\n", "|", "**", "_", "`", "~~", "[", "](", "https://example.com", ")",
    "![", "<b>", "&amp", ";", "\\", '"""', "1", ".", "\0", "(", '"',
]  # fmt: skip
LONG_REPLIES = {
    "code": lambda n: "```python\n" + "total = add(total, 1)  # again\n" * n,
    "list": lambda n: "- one **more** item\n" * n,
    "table": lambda n: "| a | b |\n|---|---|\n" + "| one | *two* |\n" * n,
    "paragraph": lambda n: "some *more* words " * n,
    "code in a list": lambda n: "1. Run:\n   ```sh\n" + "   echo once more\n" * n,
}


def text_of(html):
    return unescape(re.sub(r"<[^>]+>", "", html))


def chunks(text, rng, longest):
    while text:
        size = rng.randint(1, longest)
        yield text[:size]
        text = text[size:]


@pytest.mark.parametrize("seed", range(4))
def test_every_frame_equals_a_fresh_render_of_the_text_so_far(seed):
    rng = random.Random(seed)
    for _ in range(60):
        text = "".join(rng.choices(FRAGMENTS, k=40))
        stream, so_far = MarkdownStream(), ""
        for chunk in chunks(text, rng, 9):
            stream.feed(chunk)
            so_far += chunk
            fresh = MarkdownStream()
            fresh.feed(so_far)
            assert stream.html == fresh.html, repr(so_far)
        stream.feed("", final=True)
        assert stream.html == render_markdown(text), repr(text)


@pytest.mark.parametrize("start", ['[a](b "title', '[a](b "one) two'])
def test_plain_words_can_close_a_link(start):
    stream = MarkdownStream()
    stream.feed(f"See {start} word")
    stream.feed('")')
    assert "<a href" in stream.html


def test_a_single_line_renders_as_the_block_parser_would():
    rng = random.Random(0)
    inline = [fragment for fragment in FRAGMENTS if "\n" not in fragment and fragment != "\0"]
    for _ in range(400):
        line = "".join([rng.choice(["w", "**w"]), *rng.choices(inline, k=8)]).rstrip()
        parsed = markdown_html._cleaner.clean(markdown_html._markdown(line))
        assert markdown_html._prose(line) == parsed.rstrip("\n"), repr(line)


@pytest.mark.parametrize("seed", range(6))
def test_last_frame_equals_a_fresh_render_when_pieces_overflow(seed):
    rng = random.Random(seed)
    runs = [rng.choice(FRAGMENTS) * rng.choice([1, 1, 1, 1, 900]) for _ in range(40)]
    text = "".join(runs) + rng.choice(list(LONG_REPLIES.values()))(300)
    stream = MarkdownStream()
    for chunk in chunks(text, rng, 900):
        stream.feed(chunk)
    stream.feed("", final=True)
    assert stream.html == render_markdown(text)


@pytest.mark.parametrize("shape", LONG_REPLIES)
def test_bytes_sent_grow_in_step_with_the_reply(shape):
    def sent(text):
        stream = MarkdownStream()
        return sum(len(str(stream.feed(text[n : n + 200]))) for n in range(0, len(text), 200))

    assert sent(LONG_REPLIES[shape](1500)) < 3.6 * sent(LONG_REPLIES[shape](500))


@pytest.mark.parametrize("text", ["# a" + " " * 50_000 + "b", "[" * 20_000, "> " * 10_000])
def test_the_parser_only_ever_sees_short_input(text, monkeypatch):
    seen = []
    parse = markdown_html._markdown.parse
    monkeypatch.setattr(markdown_html._markdown, "parse", lambda s: seen.append(s) or parse(s))
    render_markdown(text)
    assert max(map(len, seen)) <= MAX_PIECE
    assert " " * 100 not in "".join(seen)


def test_text_past_the_budget_for_parsing_is_shown_as_written(monkeypatch):
    monkeypatch.setattr(markdown_stream, "MAX_MARKS", 100)
    text = "- *item*\n" * 50 + "```\nthe <end>"
    stream = MarkdownStream()
    for chunk in chunks(text, random.Random(0), 9):
        stream.feed(chunk)
    stream.feed("", final=True)
    assert stream.html == render_markdown(text)
    assert stream.html.count("<em>") + stream.html.count("*item*") == 50
    assert text_of(stream.html).endswith("- *item*\n```\nthe <end>")


def test_highlighting_never_changes_the_code():
    code = 'if x: /* <a href="b"> \'c\' # -- """ 1.5 é\n+ f(1) */ && \\\n'
    for language in ["unheard-of", *_PATTERNS]:
        html = render_markdown(f"```{language}\n{code}```")
        assert text_of(html[html.index("<pre") :]) == code, language


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<img src="https://example.com/x" onerror="alert(1)">',
        '<span class="badge success">ok</span><form action="/calls/1/decision">',
        "| <img src=x> |\n|---|\n| <script>x</script> |",
        '```"><img/src=x>\n<img src=x>\n```',
    ],
)
def test_html_is_shown_as_text(text):
    html = render_markdown(text)
    assert not re.search(r'<(script|img|form|span class="badge)', html)
    assert "&lt;" in html


def test_an_image_becomes_a_link():
    html = render_markdown("![chart](https://example.com/?secret=1)")
    assert "<img" not in html
    assert 'href="https://example.com/?secret=1"' in html
    assert text_of(html) == "Image: chart"


@pytest.mark.parametrize("url", ["javascript:alert(1)", "data:image/png;base64,AAAA"])
def test_a_link_cannot_run_or_embed_anything(url):
    assert url not in render_markdown(f"[x]({url})")


def test_a_ragged_row_does_not_undo_its_table():
    html = render_markdown("Totals:\n| a | b |\n|---|--:|\n| 1 |\n| 1 | 2 | 3 |")
    assert '<tr><td>1</td></tr><tr><td>1</td><td class="right">2</td><td>3</td></tr>' in html


def test_lists_nest_and_keep_their_numbers():
    html = render_markdown("3. one\n   - inner\n\n4. two\n   ```py\n   pass\n   ```\n\nAfter")
    assert html.count("<ol") == html.count("<ul") == 1
    assert 'start="3"' in html
    assert html.index("keyword") < html.index("</ol>") < html.index("After")


def test_long_code_is_one_highlighted_block_with_its_text_intact():
    code = 'def f():\n    """A <b>\n\n    string."""\n' * 200
    html = render_markdown(f"```python\n{code}```")
    assert html.count("<pre") == html.count("data-copy") == 1
    assert '<span class="keyword">def</span>' in html
    assert text_of(html[html.index("<pre") :]) == code
