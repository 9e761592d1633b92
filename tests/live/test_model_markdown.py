"""Markdown as models write it: the same while it streams as after."""

import pytest

from envoy_flask.live.markdown import MarkdownStream, render_markdown, render_typed


@pytest.mark.parametrize(
    ("text", "html"),
    [
        (r"Area \(w*h\) here", '<math display="inline"><mrow><mi>w</mi>'),
        ("Sum:\n$$\na\n- b\n=\nc\n$$\nDone", '<math display="block">'),
        (r"So $x^2$ grows", "<msup>"),
        ("It is $40 (~$35 net) or $HOME/$USER", "It is $40 (~$35 net) or $HOME/$USER"),
        (r"See \[1\] and \(\text{<b class=badge>}\)", "&lt;b"),
        ("**注意：**退款需要审批。", "<strong>注意：</strong>退款"),
        (
            "这是**“重点”**内容，**甲**和**乙**",
            "<strong>“重点”</strong>内容，<strong>甲</strong>和<strong>乙</strong>",
        ),
        ("| a |\n|---|\n| box<br>tape<i> |\n", "box<br>\ntape&lt;i&gt;"),
        ("2*3*4 and 2**3 or 4**2", "2*3*4 and 2**3 or 4**2"),
        ("**https://example.com/a**", '<strong><a href="https://example.com/a"'),
        ("(see https://example.com/w/A_(b)).", 'href="https://example.com/w/A_(b)"'),
        ("见https://example.com/a。好", 'href="https://example.com/a"'),
    ],
)
def test_reply_reads_as_it_was_meant(text, html):
    whole, stream = render_markdown(text), MarkdownStream()
    for character in text:
        stream.feed(character)
    assert html in whole
    assert stream.html == whole


def test_person_sees_what_they_typed_and_their_code():
    html = render_typed("2*3*4 __init__.py <b>\n```py\nx = 1\n```\n# end")
    assert all(
        part in html for part in ("2*3*4 __init__.py &lt;b&gt;", '<div class="code"', "># end</p>")
    )
