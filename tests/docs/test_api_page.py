import re
from pathlib import Path

from tests.support.host import PREFIX

PAGE = Path(__file__).parents[2] / "docs" / "api.md"


def test_page_lists_exactly_the_routes_of_the_api(site):
    mounted = {
        f"{method} {rule.rule.removeprefix(PREFIX).replace('path:', '').replace('int:', '')}"
        for rule in site.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith(f"{PREFIX}/api/")
    }
    assert set(re.findall(r"`([A-Z]+ /api/\S+)`", PAGE.read_text())) == mounted
