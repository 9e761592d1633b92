import os
import subprocess

from envoy_flask.standalone import accounts
from tests.support.manual import code_blocks


def test_manuals_backup_of_a_running_app_can_be_restored(make_standalone, tmp_path):
    data, backup = tmp_path / "data", tmp_path / "backup"
    backup.mkdir()
    back_up, restore = [block for block in code_blocks("deploying", "sh") if "$BACKUP" in block]
    env = os.environ | {"ENVOY_DATA_DIR": str(data), "BACKUP": str(backup)}
    config = {"ENVOY_DATA_DIR": data, "ENVOY_DATABASE_URL": None}

    running = make_standalone(**config)
    running.run("upgrade")
    running.add_user("earlier")
    subprocess.run(["sh", "-ec", back_up], env=env, check=True)
    running.add_user("later")
    running.close()
    (data / "secret_key").unlink()

    subprocess.run(["sh", "-ec", restore], env=env, check=True)
    restored = make_standalone(**config)
    assert [account.name for account in accounts.everyone(restored.rt.store)] == ["earlier"]
    assert restored.app.secret_key == running.app.secret_key
