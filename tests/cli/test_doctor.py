from envoy_flask import hookimpl, tool
from tests.support.host import MODEL
from tests.support.programs import free_port


def lines(result, level):
    return "\n".join(line for line in result.stdout.splitlines() if line.startswith(level))


def test_sound_installation_passes(make_standalone, provider):
    app = make_standalone(ENVOY_MODELS=MODEL, **provider.env)
    app.add_user("admin", "admin")
    result = app.run("doctor")
    assert (result.exit_code, lines(result, ("warn", "FAIL"))) == (0, "")
    assert "anthropic answers" in result.stdout
    assert len(provider.listings) == 1


def test_warnings_name_their_fixes_and_do_not_fail(make_standalone, tmp_path):
    tmp_path.chmod(0o755)
    result = make_standalone(ENVOY_MAX_STEP=3, ENVOY_SECRET_KEY="short").run("doctor")
    assert result.exit_code == 0
    for fix in [
        "mean ENVOY_MAX_STEPS?",
        "a random one",
        "chmod 700",
        "users add",
        "Providers page",
    ]:
        assert fix in lines(result, "warn")


def test_old_schema_or_absent_database_ends_the_checks(make_standalone, tmp_path):
    absent = f"postgres://envoy:hunter2@127.0.0.1:{free_port()}/envoy"
    for url, fix in [(f"sqlite:///{tmp_path}/new.db", "envoy-flask upgrade"), (absent, "Start it")]:
        result = make_standalone(ENVOY_DATABASE_URL=url).run("doctor")
        assert result.exit_code == 1
        assert fix in lines(result, "FAIL")
        assert "hunter2" not in result.output


def test_refused_key_fails_without_being_shown(make_standalone, provider):
    provider.keys = {"another key"}
    result = make_standalone(ENVOY_MODELS=f"{MODEL},typo:model", **provider.env).run("doctor")
    provider.refusals.clear()
    assert result.exit_code == 1
    assert "anthropic: " in lines(result, "FAIL")
    assert "'typo'" in lines(result, "FAIL")
    assert provider.env["ANTHROPIC_API_KEY"] not in result.output


def test_broken_clashing_and_missing_plugins_fail(make_site):
    @tool
    def refund() -> None:
        """Pay back."""

    class Rival:
        @hookimpl
        def envoy_tools(self):
            return [tool(name="refund", description="Pay back too.")(lambda: None)]

    class Broken:
        @hookimpl
        def envoy_tools(self):
            raise RuntimeError("no tools today")

    site = make_site(refund, config={"ENVOY_PLUGINS": "basics,absent"})
    site.rt.registry.add("rival", Rival())
    site.rt.registry.add("broken", Broken())
    failures = lines(site.app.test_cli_runner().invoke(args=["envoy", "doctor"]), "FAIL")
    for fault in ["'absent'", "broken: ", "each register the tool 'refund'"]:
        assert fault in failures


def test_only_a_write_that_outlasts_the_drain_is_warned_of(make_site):
    tools = [
        tool(name=name, description="A tool.", access=access, timeout=timeout)(lambda: None)
        for name, access, timeout in [
            ("slow", "write", 6),
            ("quick", "write", 5),
            ("look", "read", 9),
        ]
    ]
    result = make_site(*tools).app.test_cli_runner().invoke(args=["envoy", "doctor"])
    (warned,) = [line for line in result.stdout.splitlines() if "draining" in line]
    assert "slow writes" in warned
    assert "ENVOY_DRAIN_SECONDS=6" in warned
