"""The shell in real chats: approval, order, other workers, Stop, and deletion."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from envoy_flask.audit import retention
from envoy_flask.audit.forgetting import forget
from envoy_flask.chats import commands
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.direct import DirectCaller
from envoy_flask.db.tables.preference import Preferences
from tests.support.agents import agent_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.shop import at_rest
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("bubblewrap")


class Chat:
    def __init__(self, site, provider, user="operator", chat_id=None):
        self.provider, self.api = provider, site.api(user)
        self.id = chat_id or self.api.new_chat(toolset="shell")

    def propose(self, *commands):
        self.provider.script(Reply(calls=[("shell", {"command": text}) for text in commands]))
        self.api.send(self.id)
        return calls_of(self.api.wait(self.id))[-len(commands) :]

    def start(self, command):
        [call] = self.propose(command)
        assert self.api.decide(call["id"]).status_code == 200

    def finish(self):
        return calls_of(self.api.wait(self.id, "idle"))[-1]

    def output(self, command):
        self.start(command)
        call = self.finish()
        assert call["status"] == "ok", call
        return call["result"]["output"]


@pytest.fixture
def worker(make_site, tmp_path):
    config = {"ENVOY_PLUGINS": ["shell"], "ENVOY_DATA_DIR": tmp_path / "data"}
    return lambda **more: make_site(config=config | more)


def test_only_an_operators_approved_command_runs(worker, provider, files):
    site = worker()
    assert Chat(site, provider, "admin").propose("touch made")[0]["status"] == "denied"
    chat = Chat(site, provider)
    [call] = chat.propose("touch made")
    chat.api.decide(call["id"], "decline")
    assert chat.finish()["status"] == "declined"
    assert not files("made")


@pytest.mark.parametrize(("config", "marks"), [({}, True), ({"ENVOY_SHELL_UNTRUSTED": "0"}, False)])
def test_output_marks_the_chat_unless_switched_off(worker, provider, config, marks):
    chat = Chat(worker(**config), provider)
    chat.output("echo hello")
    assert ("outsiders' text" in str(chat.propose("ls"))) is marks


def test_commands_of_one_step_run_in_order_however_they_are_approved(worker, provider):
    chat = Chat(worker(), provider)
    calls = chat.propose("mkdir a; cd a; export N=1", "export N=${N}2", 'echo "$PWD $N"')
    for call in reversed(calls):
        chat.api.decide(call["id"])
    assert chat.finish()["result"]["output"] == "/workspace/a 12\n"


def test_shell_survives_a_failed_command_and_a_restart(worker, provider):
    first = worker()
    chat = Chat(first, provider)
    chat.start("mkdir 'a b'; cd 'a b'; echo kept > f; export A=$'1\\n2=é'; LOCAL=y; false")
    assert chat.finish()["status"] == "failed"
    first.close()
    moved = Chat(worker(), provider, chat_id=chat.id)
    assert moved.output('echo "$PWD|$A|$LOCAL"; cat f') == "/workspace/a b|1\n2=é|\nkept\n"


def test_stopped_command_may_have_partly_run(worker, provider, files):
    chat = Chat(worker(), provider)
    chat.start("touch half; sleep 100")
    until(lambda: files("half"))
    chat.api.post(f"/api/chats/{chat.id}/stop")
    call = until(lambda: (last := chat.finish())["status"] != "running" and last)
    assert call["status"] == "unknown"
    assert "was stopped, and may have partly run" in call["result"]["error"]


def test_chats_and_owners_share_nothing(worker, provider, files):
    site = worker(ENVOY_SHELL_ROLES="support, finance")
    site.users["outsider"].org = "../north"
    for user in ("agent", "agent", "outsider"):
        assert Chat(site, provider, user).output('ls; echo "$A"; export A=1; touch mine') == "\n"
    assert len(files("mine")) == 3
    assert len({path.parent.parent for path in files("mine")}) == 2


def test_deleting_a_chat_removes_its_files_and_no_others(worker, provider, files, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    outside.chmod(0o750)
    (outside / "marker").touch()
    site = worker()
    Chat(site, provider).output("touch other")
    chat = Chat(site, provider)
    chat.output(f"mkdir d; touch d/mine; chmod 500 d; ln -s {outside} link")
    [folder] = files(chat.id)

    commands.delete(site.rt.chats, site.person("operator"), chat.id)
    until(lambda: not folder.exists())
    assert files("other")
    assert (outside / "marker").exists()
    assert outside.stat().st_mode & 0o777 == 0o750


def agents_output(site, agent, command, conversation):
    body = {"tool": "shell", "arguments": {"command": command}, "conversation": conversation}
    call = agent.post("/api/calls", json=body).json
    assert site.api("operator").decide(call["id"]).status_code == 200
    return at_rest(agent, call)["result"]["output"]


@pytest.mark.parametrize(("conversation", "seen"), [(None, ""), ("one", "mine\n")])
def test_agents_files_last_only_within_a_conversation(worker, files, conversation, seen):
    site = worker()
    agent = agent_of(site, "operator", toolset="shell")
    agents_output(site, agent, "touch mine", conversation)
    assert agents_output(site, agent, "ls", conversation) == seen
    assert bool(files("mine")) is bool(seen)


@pytest.mark.parametrize("cause", ["forget", "retention"])
def test_conversations_files_go_with_its_calls(worker, files, cause):
    site = worker()
    operator, long_ago = site.person("operator"), utc_now() - timedelta(days=2)
    agents_output(site, agent_of(site, "operator", toolset="shell"), "touch mine", "one")
    [folder] = (path.parent for path in files("mine"))
    if cause == "forget":
        forget(site.rt.chats, operator.id)
    else:
        with site.rt.store.write() as session:
            session.add(Preferences(owner=operator.owner, chat_retention_days=1))
            session.execute(update(Call).values(finished_at=long_ago))
            session.execute(update(DirectCaller).values(changed_at=long_ago))
        until(lambda: not retention.apply(site.rt.chats))
    until(lambda: not folder.exists())
