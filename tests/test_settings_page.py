import re

from envoy_flask.config import Settings
from tests.support.manual import manual_page


def test_settings_page_lists_every_setting_with_its_default():
    rows = re.findall(r"^\| `(ENVOY_\w+)` \|([^|]*)\|", manual_page("settings"), re.MULTILINE)
    documented = {name: default.strip().replace(",", "") for name, default in rows}
    assert documented == {
        f"ENVOY_{name.upper()}": "" if field.default in (None, "", ()) else str(field.default)
        for name, field in Settings.model_fields.items()
    }
