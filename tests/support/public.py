"""A public assistant, and visitors to it."""

from tests.support.catalog import put
from tests.support.waiting import until

JSON = {"Accept": "application/json"}


def open_assistant(site, **fields):
    """The path of its page."""
    fields = {"name": "Help desk", "toolset": "test", "public": True} | fields
    return f"/public/{put(site.api('admin'), 'assistants/help', **fields)['public_id']}"


def start(client, path, address="192.0.2.1", **form):
    return client.post(
        path, data={"text": "Hello"} | form, headers=JSON, environ_base={"REMOTE_ADDR": address}
    )


def chat_path(client, started):
    """Of the chat that `start` began, once its turn has ended."""
    assert started.status_code == 200, started.text
    path = started.json["url"].removeprefix(client.prefix)
    wait_until_idle(client, path)
    return path


def wait_until_idle(client, path):
    until(lambda: client.get(f"{path}/frame").json["state"] == "idle")
