"""What an owner's admins have set up: prompts, toolsets, rules on tools and assistants.

`Catalog` reads it for chats. `saving.save` is the one way to change it.
"""

from envoy_flask.catalog.reading import Catalog, ChatPlan
from envoy_flask.catalog.toolbox import Toolbox

__all__ = ["Catalog", "ChatPlan", "Toolbox"]
