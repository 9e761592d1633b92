import shutil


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
