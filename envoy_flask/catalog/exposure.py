"""How a toolset lets outsiders' text in, and how data could then get out."""

from dataclasses import dataclass

from envoy_flask.catalog.toolbox import Toolbox


@dataclass(frozen=True)
class Exposure:
    brings: list[str]
    carries: list[str]
    """Writes, and reads that send."""
    with_targets: list[str]
    """Those of `carries` that need not ask in a marked chat."""
    unmarking: list[str]
    """Tools of outside servers whose results are set to mark no chat."""

    @classmethod
    def of(cls, toolbox: Toolbox) -> "Exposure":
        tools = toolbox.tools.items()
        carries = [name for name, tool in tools if toolbox.acts(tool)]
        return cls(
            [name for name, _ in tools if toolbox.returns(name) == "untrusted"],
            carries,
            [name for name in carries if toolbox.tools[name].safeguards.targets],
            [name for name, tool in tools if tool.safeguards.server and not toolbox.returns(name)],
        )
