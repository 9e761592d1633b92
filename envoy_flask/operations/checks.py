"""`doctor`'s checks. Each yields findings, and may raise `SetupError` in place of a failure."""

import difflib
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select, text

from envoy_flask.catalog import plugins
from envoy_flask.catalog.configuration import load_configuration
from envoy_flask.catalog.exposure import Exposure
from envoy_flask.catalog.known_tools import served
from envoy_flask.catalog.rule_checks import faults_of
from envoy_flask.config import Settings
from envoy_flask.db.tables.call import Call
from envoy_flask.operations import keys, process_checks
from envoy_flask.operations.findings import Finding, failure, fine, warning
from envoy_flask.operations.seal_checks import check_seal
from envoy_flask.person import SHARED_OWNER
from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.failures import advice
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.runtime import Runtime
from envoy_flask.tools.declaring import Tool

Check = Callable[[Runtime], Iterable[Finding]]

_SHORTEST_KEY = 32
_RECENT_CALLS = 10_000


def check_settings(rt: Runtime) -> Iterator[Finding]:
    yield fine("Every setting is valid.")
    known = [f"ENVOY_{name.upper()}" for name in Settings.model_fields]
    # Plugins have ENVOY_ settings too, so only a near miss is taken for a mistake.
    for name in sorted({*os.environ, *rt.app.config} - {*known}):
        if name.startswith("ENVOY") and (meant := difflib.get_close_matches(name, known, 1, 0.88)):
            yield warning(f"{name} is not a setting. Did you mean {meant[0]}?")
    if len(rt.secret_keys[0]) < _SHORTEST_KEY:
        yield warning(
            f"The secret key is under {_SHORTEST_KEY} characters long. Put a random one in "
            f"ENVOY_SECRET_KEY and this one in ENVOY_OLD_SECRET_KEYS, then run: {rt.command} reseal"
        )
    if rt.host.current_user is None:
        yield failure("Every page answers 403. Mount Envoy with current_user= and load_user=.")
    folder = rt.settings.data_dir
    if rt.standalone and folder and folder.stat().st_mode & 0o077:
        yield warning(f"Other users can open the data folder. Run: chmod 700 {folder}")


def check_database(rt: Runtime) -> Iterator[Finding]:
    rt.disk.check_room()
    engine = rt.store.engine
    with rt.store.read() as session:
        mode = session.scalar(text("PRAGMA journal_mode")) if rt.store.is_sqlite else None
    version = ".".join(map(str, engine.dialect.server_version_info or ()))
    # Not the whole URL: its query can hold a password as well.
    place = "/".join(filter(None, [engine.url.host, engine.url.database]))
    yield fine(f"{'SQLite' if rt.store.is_sqlite else 'PostgreSQL'} {version} answers: {place}")
    rt.check_schema()
    yield fine("The schema is up to date.")
    rt.store.check_writable()
    if mode not in (None, "wal"):
        yield warning(
            f"SQLite is not in WAL mode, so writes block reads. Run: {rt.command} upgrade"
        )


def check_people(rt: Runtime) -> Iterator[Finding]:
    if not rt.standalone:
        return
    admins = [person.name for person in rt.people.of(SHARED_OWNER) if person.is_admin]
    if admins:
        yield fine(f"Admins: {', '.join(admins)}.")
    else:
        yield warning(
            "There is no admin. Open the link that serve prints, "
            "or run: envoy-flask users add NAME --role admin"
        )


def check_secrets(rt: Runtime) -> Iterator[Finding]:
    with rt.store.read() as session:
        old, unreadable = keys.survey(rt, session)
    if unreadable:
        yield failure(keys.advice_on(unreadable))
    if old:
        yield warning(
            f"Stored secrets still under an old key: {len(old)}. Run: {rt.command} reseal"
        )
    if not unreadable and not old:
        yield fine("The secret key opens every stored secret.")


def check_email(rt: Runtime) -> Iterator[Finding]:
    if not rt.settings.smtp_url:
        return
    if not rt.settings.mail_from:
        yield failure("Email has no sender. Set ENVOY_MAIL_FROM.")
    if not rt.settings.public_url:
        yield failure("The links in emails lead nowhere. Set ENVOY_PUBLIC_URL.")
    elif rt.settings.mail_from:
        yield fine("Email is set up. Send a test from the Webhooks page.")


def check_plugins(rt: Runtime) -> Iterator[Finding]:
    rt.registry.wait_for()
    installed = plugins.installed(rt.catalog)
    for name in sorted({*(rt.settings.plugins or ())} - {each.plugin.name for each in installed}):
        yield failure(
            f"ENVOY_PLUGINS names {name!r}, which is not installed. Install or remove it."
        )
    for each in installed:
        title = f"{each.plugin.name} {each.plugin.version}".strip()
        if not each.switch.on and not each.switch.exceptions:
            yield fine(f"{title} is switched off.")
        elif each.problems:
            yield from (failure(f"{title}: {problem}") for problem in each.problems)
        else:
            yield fine(f"{title} is loaded. Tools: {len(each.plugin.tools)}.")
    for clash in plugins.clashes(rt.catalog):
        if clash.chosen is None:
            yield failure(f"{clash.message} {clash.fix}")


def check_exposure(rt: Runtime) -> Iterator[Finding]:
    for change in rt.catalog.known_tools.changes(served(rt.catalog.inventory(None))):
        fate = "It is withheld until you accept" if change.tool.safeguards.pinned else "Read"
        yield warning(f"The server of {change.name} has changed it. {fate} it on the Plugins page.")
    owners = sorted(plugins.known_owners(rt.catalog)) if rt.host.owner else []
    findings: dict[Finding, None] = {}
    for owner in owners or [SHARED_OWNER]:
        now = load_configuration(rt.catalog, owner)
        for key in now.all_toolsets.keys:
            findings |= dict.fromkeys(_of_toolset(key, Exposure.of(now.toolbox(key))))
    yield from findings


def check_rules(rt: Runtime) -> Iterator[Finding]:
    owners = sorted(plugins.known_owners(rt.catalog)) if rt.host.owner else []
    for owner in owners or [SHARED_OWNER]:
        now = load_configuration(rt.catalog, owner)
        whose = f" of {owner}" if owners else ""
        for key, rule in now.gate_rules.items():
            for _, fault in faults_of(rule, now.inventory.tools):
                yield failure(
                    f"The rule {key}{whose} is broken, and that condition always holds. {fault} "
                    "Correct it on the Rules page."
                )


def _of_toolset(key: str, exposure: Exposure) -> Iterator[Finding]:
    if exposure.brings:
        yield fine(
            f"{key}: outsiders' text comes in through {', '.join(exposure.brings)}. "
            f"Guarded from then on: {', '.join(exposure.carries) or 'nothing'}."
        )
    if exposure.unmarking:
        yield fine(f"{key}: the results of {', '.join(exposure.unmarking)} mark no chat.")


def check_draining(rt: Runtime) -> Iterator[Finding]:
    """Most writes are far quicker than their timeout, so the usual timeouts alone warn of none."""
    drain = rt.settings.drain_seconds
    tools = rt.catalog.inventory(None).tools.values()
    longer = [
        t for t in tools if t.access == "write" and not t.runs_on_client and t.timeout > drain
    ]
    recent = select(Call.tool, Call.started_at, Call.finished_at).order_by(Call.created_at.desc())
    with rt.store.read() as session:
        runs = session.execute(recent.limit(_RECENT_CALLS)).all()
    seen = {name for name, start, end in runs if start and end and (end - start).seconds >= drain}
    is_set = "drain_seconds" in rt.settings.model_fields_set
    slow = [
        tool
        for tool in longer
        if is_set
        or tool.name in seen
        or (tool.timeout > Tool.timeout and not tool.safeguards.server)
    ]
    for tool in slow:
        yield warning(
            f"{tool.name} writes and may take {tool.timeout:g} s, but a restart waits {drain:g} s, "
            "so it could end as unknown. Lower its timeout, or set "
            f"ENVOY_DRAIN_SECONDS={math.ceil(tool.timeout)}."
        )
    if not slow:
        verb = "has lately taken" if longer else "may take"
        yield fine(f"No write {verb} more than the {drain:g} s that a restart waits.")


def check_providers(rt: Runtime) -> Iterator[Finding]:
    yield from map(failure, rt.models.problems())
    sources = rt.models.sources()
    in_use = {model.partition(":")[0] for model in sources.offered}
    sound = [p for key, p in sources.providers.items() if key in in_use and not p.fault]
    with ThreadPoolExecutor() as pool:
        yield from pool.map(_ask, sound)
    if not in_use:
        from_plugins = rt.catalog.inventory(None).providers.values()
        if any(not model.demo for provider in from_plugins for model in provider.models):
            yield fine("The models come from plugins.")
        else:
            yield warning(
                "No real model is set up. Add a provider on the Providers page, "
                "or set a key such as ANTHROPIC_API_KEY."
            )


def _ask(provider: WireProvider) -> Finding:
    try:
        provider.list_models()
    except ProviderError as error:
        title, fix = advice(error.kind)
        # A server can chat and yet not list its models.
        report = warning if error.kind == "invalid_request" else failure
        return report(f"{provider.key}: {title}: {' '.join(error.message.split())} {fix}")
    return fine(f"{provider.key} answers.")


FOUNDATIONS: list[tuple[str, Check]] = [("settings", check_settings), ("database", check_database)]

CHECKS: list[tuple[str, Check]] = [
    ("people", check_people),
    ("secrets", check_secrets),
    ("ledger", check_seal),
    ("email", check_email),
    ("redis", process_checks.check_redis),
    ("processes", process_checks.check_processes),
    ("sweep", process_checks.check_background_work),
    ("plugins", check_plugins),
    ("exposure", check_exposure),
    ("rules", check_rules),
    ("draining", check_draining),
    ("providers", check_providers),
]
"""These need a database with a current schema."""
