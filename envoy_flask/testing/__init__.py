"""Testing tools through the real turn, with a scripted model and no server or key.

For the fixtures, put `pytest_plugins = ["envoy_flask.testing.fixtures"]` in `conftest.py`.
"""

from envoy_flask.testing.harness import Harness, User
from envoy_flask.testing.model import ScriptedModel

__all__ = ["Harness", "ScriptedModel", "User"]
