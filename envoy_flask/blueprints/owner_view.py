"""`our`: what holds for everyone of the viewer's owner, for templates."""

from functools import cached_property

from envoy_flask.blueprints.current import person_or_none, rt
from envoy_flask.calls import pausing
from envoy_flask.db.owner_config import OwnerConfig
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.pause import Pause


def template_context() -> dict[str, object]:
    return {"our": OwnerView()}


class OwnerView:
    @cached_property
    def _config(self) -> OwnerConfig:
        someone = person_or_none()
        return rt.store.config(someone.owner if someone else None)

    @property
    def pause(self) -> Pause | None:
        return self._config.pause

    @property
    def timezone(self) -> str:
        return self._config.preferences.timezone

    def is_paused(self, call: Call) -> bool:
        return bool(self.pause and pausing.holding(rt.calls, call))
