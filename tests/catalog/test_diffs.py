from envoy_flask.catalog.diffs import diff_lines

LINES = [str(number) for number in range(30_000)]


def shown(old, new):
    return [(line.kind, line.text) for line in diff_lines("\n".join(old), "\n".join(new))]


def test_one_edit_in_a_long_text_shows_alone():
    lines = shown(LINES, [*LINES[:10], "new", *LINES[11:]])
    assert lines[0] == ("gap", "7 unchanged lines")
    assert lines[4:6] == [("removed", "10"), ("added", "new")]
    assert len(lines) == 10


def test_text_too_long_to_match_line_by_line_shows_as_replaced():
    new = [line if number % 2 else f"x{line}" for number, line in enumerate(LINES)]
    lines = shown(LINES, new)
    assert [text for kind, text in lines if kind != "added"] == LINES
    assert [text for kind, text in lines if kind != "removed"] == new
