"""What goes wrong when scaling out, and what is said about it."""

import subprocess
import sys

import pytest

from envoy_flask.errors import SetupError
from envoy_flask.jobs.scaled.installation import Installation, for_celery
from envoy_flask.operations.process_checks import check_processes, check_redis
from tests.support.host import Site
from tests.support.scaled_fixtures import workers_in
from tests.support.servers import environment
from tests.support.waiting import until


def findings(site, check):
    return [f"{finding.level} {finding.text}" for finding in check(site.rt)]


def worker_command(site):
    return site.app.test_cli_runner().invoke(args=["envoy", "worker"])


def test_celery_and_redis_are_not_imported_until_they_are_asked_for(tmp_path):
    program = (
        "import sys; from envoy_flask.app import create_app; from envoy_flask.cli import commands;"
        "create_app(); commands.list_commands(None);"
        "print({'celery', 'kombu', 'redis'} & sys.modules.keys())"
    )
    output = subprocess.check_output([sys.executable, "-c", program], env=environment(tmp_path))
    assert output == b"set()\n"


def test_redis_with_sqlite_names_the_fix(tmp_path, redis):
    with pytest.raises(SetupError, match=r"needs PostgreSQL.*ENVOY_DATABASE_URL"):
        Site(f"sqlite:///{tmp_path}/envoy.db", {"ENVOY_REDIS_URL": redis.url})


def test_missing_extra_and_bad_url_name_the_fix(scaled, monkeypatch):
    with pytest.raises(SetupError, match="ENVOY_REDIS_URL is not valid") as raised:
        scaled.web({"ENVOY_REDIS_URL": "redis://:hunter2@127.0.0.1:port/0"})
    assert "hunter2" not in str(raised.value)
    monkeypatch.setitem(sys.modules, "celery", None)
    with pytest.raises(SetupError, match=r"pip install 'envoy-flask\[redis\]'"):
        scaled.web()


def test_worker_without_redis_says_that_none_is_needed(site):
    result = worker_command(site)
    assert result.exit_code == 1
    assert "A worker needs ENVOY_REDIS_URL" in result.output


def test_key_that_does_not_match_is_named_by_the_log_doctor_and_the_worker(scaled, caplog):
    first = scaled.sweeper()
    until(lambda: workers_in(first.rt.store))
    rotated = scaled.web({"SECRET_KEY": "new", "ENVOY_OLD_SECRET_KEYS": first.app.secret_key})
    assert findings(rotated, check_processes)[-1].startswith("ok The secret key here matches")
    rotated.close()

    odd = scaled.web({"SECRET_KEY": "another"})
    complaint = "The secret key here does not match that of the worker process"
    until(lambda: complaint in caplog.text)
    assert findings(odd, check_processes)[-1].startswith(f"FAIL {complaint}")
    result = worker_command(odd)
    assert result.exit_code == 1
    assert complaint in result.output


def test_doctor_checks_redis_and_workers(scaled, redis, make_site):
    site = scaled.web()
    assert findings(site, check_redis)[0].startswith("ok Redis answers")
    assert findings(site, check_processes)[0] == (
        "FAIL No worker is running, so replies wait. Run: flask envoy worker"
    )
    scaled.sweeper()
    make_site().rt.start()
    until(lambda: "ok Running: 1 embedded, 1 web, 1 worker." in findings(site, check_processes))
    assert "ENVOY_REDIS_URL is not set for the embedded" in findings(site, check_processes)[1]

    redis.stop()
    [finding] = findings(site, check_redis)
    assert finding.startswith("FAIL Redis cannot be used")
    assert redis.password not in finding


@pytest.mark.parametrize("options", ["health_check_interval=30", "db=2&socket_keepalive=true"])
def test_url_with_options_of_redis_py_carries_a_chat(scaled, redis, options):
    scaled.config = scaled.config | {"ENVOY_REDIS_URL": f"{redis.url.removesuffix('/0')}?{options}"}
    site = scaled.web()
    worker = scaled.worker(site.rt.store)
    assert site.api().ask()["messages"][-1]["text"] == "OK."
    assert "Traceback" not in worker.log


def test_celerys_spelling_of_certificate_checks_suits_both():
    url = "rediss://cache/1?ssl_cert_reqs=CERT_NONE&client_name=a"
    assert for_celery(url) == "rediss://cache/1?ssl_cert_reqs=none"
    assert Installation(url, None).redis.get_connection_kwargs()["ssl_cert_reqs"] == "none"
