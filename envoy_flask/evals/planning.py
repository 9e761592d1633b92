"""What a replay would run, and about what that would cost."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from envoy_flask.catalog.configuration import Configuration, load_configuration
from envoy_flask.catalog.definitions import KINDS, CaseDefinition
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.saving import Author, save
from envoy_flask.chats.commands import model_for
from envoy_flask.chats.services import ChatServices
from envoy_flask.errors import BadInput, NotAllowed
from envoy_flask.evals.versions import Version
from envoy_flask.forms import Form
from envoy_flask.person import Person
from envoy_flask.providers.messages import Request, Usage
from envoy_flask.providers.window import estimate_text_tokens, estimate_tokens
from envoy_flask.usage import charging, prices

DEFAULT_REPEATS = 3
MAX_REPEATS = 10
MAX_ATTEMPTS = 2000
_REPLY_TOKENS = 150

SideName = Literal["saved", "draft"]


class Draft(Form):
    """Unsaved changes. What is left out stays as it is saved."""

    model: str | None = None
    toolset: str | None = Field(None, description="The key of another toolset, or null for none.")
    prompts: dict[str, str] = Field({}, description="Each prompt's name, to its body.")
    toolsets: dict[str, dict[str, Any]] = Field({}, description="Each key, to a PUT's fields.")
    assistant: dict[str, Any] = Field({}, description="The assistant's fields, as in a PUT.")

    def edits(self, assistants: Sequence[str]) -> list[Edit]:
        own = self.assistant | self.model_dump(include={"model", "toolset"}, exclude_unset=True)
        changes: list[tuple[str, str, dict[str, Any]]] = [
            *(("prompt", name, {"body": body}) for name, body in self.prompts.items()),
            *(("toolset", key, fields) for key, fields in self.toolsets.items()),
            *(("assistant", key, own) for key in assistants if own),
        ]
        return [Edit(*change, amends=True) for change in changes]


class Plan(BaseModel):
    repeats: int
    cases: dict[str, CaseDefinition]
    versions: dict[SideName, dict[str, Version]]
    """By side, and then by assistant. There is no `draft` side without a draft."""
    tokens: int = 0
    cost: float | None = 0.0
    """Estimated for the whole, in US dollars. None if a model's price is unknown."""

    @property
    def attempts(self) -> list[tuple[str, SideName]]:
        """Each case's key and side, in the order of running."""
        return [
            (k, side) for k in self.cases for _ in range(self.repeats) for side in self.versions
        ]

    def version(self, case: str, side: SideName) -> Version:
        return self.versions[side][self.cases[case].assistant]


def plan(
    services: ChatServices,
    person: Person,
    assistant: str | Sequence[str],
    draft: Draft | None = None,
    repeats: int = DEFAULT_REPEATS,
) -> Plan:
    """For the cases of one assistant, or of several. It sends nothing and stores nothing."""
    require_admin(person)
    keys = [assistant] if isinstance(assistant, str) else list(assistant)
    saved = load_configuration(services.catalog, person.owner)
    cases = cases_of(saved, keys)
    sides: dict[SideName, Configuration] = {"saved": saved}
    if draft and (edits := draft.edits(keys)):
        sides["draft"] = drafted(services, person, edits)
        _refuse_unused(draft, sides["draft"], keys)
    return plan_of(services, person, cases, sides, repeats)


def plan_of(
    services: ChatServices,
    person: Person,
    cases: dict[str, CaseDefinition],
    sides: dict[SideName, Configuration],
    repeats: int,
) -> Plan:
    if not 1 <= repeats <= MAX_REPEATS:
        raise BadInput(f"Repeat each case from 1 to {MAX_REPEATS} times.", field="repeats")
    if (count := len(cases) * len(sides) * repeats) > MAX_ATTEMPTS:
        message = f"That is {count:,} attempts, and the limit is {MAX_ATTEMPTS:,}. Repeat less."
        raise BadInput(message, field="repeats")
    keys = sorted({case.assistant for case in cases.values()})
    versions = {
        side: {key: Version.of(services, configuration, key) for key in keys}
        for side, configuration in sides.items()
    }
    made = Plan(repeats=repeats, cases=cases, versions=versions)
    charging.warm_up()
    for version in (each for side in versions.values() for each in side.values()):
        _add_estimate(services, person, made, version)
    return made


def require_admin(person: Person) -> None:
    if not person.is_admin:
        raise NotAllowed("Replays are for admins.")


def cases_of(configuration: Configuration, keys: Sequence[str]) -> dict[str, CaseDefinition]:
    for key in keys:
        if key not in configuration.assistants:
            raise BadInput(f"There is no assistant {key[:100]!r}.", field="assistant")
    cases = {key: case for key, case in configuration.cases.items() if case.assistant in keys}
    if not cases:
        raise BadInput("There are no cases to replay. Add one first.", field="assistant")
    return cases


def drafted(services: ChatServices, person: Person, edits: Sequence[Edit]) -> Configuration:
    """The configuration as a save would leave it. It refuses what a save would."""
    changes = save(services.catalog, Author.of(person), edits, dry_run=True)
    return load_configuration(services.catalog, person.owner).with_changes(
        {
            (each.kind, each.name): KINDS[each.kind].model_validate(each.after)
            if each.after
            else None
            for each in changes
        }
    )


def _refuse_unused(draft: Draft, after: Configuration, keys: Sequence[str]) -> None:
    """A mistyped name would otherwise pass as a change that breaks nothing."""
    assistants = [after.assistants[key] for key in keys]
    prompts = {name for each in assistants for name in each.prompts}
    toolsets = {k for each in assistants for k in after.all_toolsets.mentions(each.toolset or "")}
    unused = [f"prompt {name!r}" for name in draft.prompts if name not in prompts]
    unused += [f"toolset {key!r}" for key in draft.toolsets if key not in toolsets]
    if unused:
        raise BadInput(f"The assistant does not use the {unused[0]}.", field="draft")


def _add_estimate(services: ChatServices, person: Person, made: Plan, version: Version) -> None:
    context = version.context(services, person)
    fixed = estimate_tokens(Request("", context.system, (), context.tools))
    is_free = model_for(services, person.owner, version.model, None).model.demo
    cases = [case for case in made.cases.values() if case.assistant == version.key]
    with services.store.peek() as session:
        for usage in (step for case in cases for step in _likely_steps(case, fixed)):
            cost = 0.0 if is_free else prices.cost_of(session, version.model, usage)
            made.tokens += (usage.input + usage.output) * made.repeats
            made.cost = (
                None if cost is None or made.cost is None else made.cost + cost * made.repeats
            )


def _likely_steps(case: CaseDefinition, read: int) -> Iterator[Usage]:
    """One for each message and one for each recorded result, each reading all before it."""
    for text in [*case.messages, *(json.dumps(each.result) for each in case.results)]:
        read += estimate_text_tokens(text)
        yield Usage(read, _REPLY_TOKENS)
        read += _REPLY_TOKENS
