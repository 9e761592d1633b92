"""Reading the manual, so that tests can run what it says."""

import re

from tests.support.servers import ROOT


def manual_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def code_blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", manual_page(name), re.DOTALL | re.MULTILINE)
