import shutil

import pytest
from sqlalchemy import create_engine, event, text

from envoy_flask.db import disk
from envoy_flask.db.store import DatabaseFault, Store

FULL_FOR_PROMPTS = """
CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
CREATE TRIGGER no_room BEFORE INSERT ON envoy_prompt EXECUTE FUNCTION no_room()
"""


def forbid_growth(connection, *_):
    connection.execute("PRAGMA max_page_count = 1")


def test_full_disk_is_named_until_there_is_room(make_standalone, tmp_path, monkeypatch):
    site = make_standalone(ENVOY_DATABASE_URL=f"sqlite:///{tmp_path}/own.db")
    site.run("upgrade")
    usage = shutil.disk_usage
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: usage(path)._replace(free=4096))
        health, doctor = site.browser().get("/healthz"), site.run("doctor")
    assert (health.status_code, "disk is full" in health.json["error"]) == (503, True)
    assert (doctor.exit_code, "disk is full" in doctor.output) == (1, True)
    assert site.browser().get("/healthz").status_code == 200


@pytest.mark.both_databases
def test_write_that_meets_a_full_disk_says_so(make_site):
    site = make_site()
    if site.rt.store.is_sqlite:
        # The file may not grow, for which SQLite has the same error.
        event.listen(site.rt.store.engine, "checkout", forbid_growth)
    else:
        with site.rt.store.write() as session:
            session.execute(text(FULL_FOR_PROMPTS))
    answer = site.api("admin").put("/api/prompts/long", json={"body": "word " * 20_000})
    assert (answer.status_code, "disk is full" in answer.json["error"]) == (503, True)


def test_postgresql_is_made_to_write_a_file(postgres, monkeypatch, request):
    store = Store(create_engine(postgres.create_database()))
    request.addfinalizer(store.engine.dispose)
    # No test can fill the server's disk, but a limit on its files stops the same write.
    limited = text(f"{disk._LITTLE_MEMORY}; SET LOCAL temp_file_limit = '4MB'")
    monkeypatch.setattr(disk, "_LITTLE_MEMORY", limited)
    disk.Disk(store).check_room()
    monkeypatch.setattr(disk, "_DISK_FULL", disk._OVER_TEMP_FILE_LIMIT)
    with pytest.raises(DatabaseFault, match="disk is full"):
        disk.Disk(store).check_room()
