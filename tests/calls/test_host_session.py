"""What becomes of a tool's changes to the host's database, and what its badge says of them."""

from contextlib import contextmanager, suppress

import pytest
from flask import abort, current_app
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError, NoResultFound
from typing_extensions import TypedDict

from envoy_flask import File, Forbidden, Invalid, Question, tool
from envoy_flask.db.tables.member import Member

pytest_plugins = ["envoy_flask.testing.fixtures"]


def db():
    return current_app.extensions["sqlalchemy"]


def add(name):
    db().session.add(Member(owner="x", user_id=name))


def raising(error):
    raise error


@pytest.fixture
def host(make_envoy, database_url):
    def make(*tools, **options):
        config = {"SQLALCHEMY_DATABASE_URI": database_url}
        envoy = make_envoy(config=config, tools=list(tools), **options)

        def saved():
            with envoy.rt.store.read() as session:
                return sorted(session.scalars(select(Member.user_id).filter_by(owner="x")))

        envoy.saved = saved
        return envoy

    return make


ENDINGS = {
    # What the tool does last: its badge without a commit of its own, and after one.
    "returns": (lambda: "Done.", "ok", "ok"),
    "bad file": (lambda: File("/not/inline.pdf"), "ok", "ok"),
    "error": (lambda: {"error": "No"}, "failed", "unknown"),
    "forbidden": (lambda: {"error": "No", "type": "forbidden"}, "denied", "unknown"),
    "one": (lambda: raising(NoResultFound()), "failed", "unknown"),
    "404": (lambda: abort(404), "failed", "unknown"),
    "invalid": (lambda: raising(Invalid("No")), "failed", "failed"),
    "fault": (lambda: raising(ValueError()), "unknown", "unknown"),
    "question": (lambda: raising(Question("Sure?", {})), "pending", "unknown"),
}


@pytest.mark.parametrize("commits", [False, True])
def test_badge_agrees_with_the_database(host, commits):
    @tool
    def enrol(how: str):
        add(how)
        db().session.commit() if commits else db().session.flush()
        return ENDINGS[how][0]()

    envoy = host(enrol)
    badges = {how: envoy.call(enrol, {"how": how}).status for how in ENDINGS}
    assert badges == {how: ending[1 + commits] for how, ending in ENDINGS.items()}
    assert envoy.saved() == (sorted(ENDINGS) if commits else ["bad file", "returns"])


def test_text_and_async_writes_are_committed_and_reads_are_not(host):
    rename = text(f"update {Member.__tablename__} set user_id = user_id || '!' where owner = 'x'")

    @tool
    async def enrol():
        add("a")

    @tool
    def write():
        db().session.execute(rename)

    @tool(access="read")
    def read():
        db().session.execute(rename)

    envoy = host(enrol, write, read)
    told = [envoy.call(each).model_text for each in (enrol, write, read)]
    assert ["not saved" in each for each in told] == [False, False, True]
    assert envoy.saved() == ["a!"]


def test_typed_record_and_commit_on_another_connection(host):
    class Job(TypedDict):
        id: int
        error: str

    @tool
    def record() -> Job:
        add("a")
        db().session.commit()
        return {"id": 1, "error": "Disk full"}

    @tool
    async def aside():
        with db().engine.begin() as connection:
            connection.execute(Member.__table__.insert().values(owner="x", user_id="b"))
        abort(404)

    envoy = host(record, aside)
    call = envoy.call(record)
    assert (call.status, call.result) == ("ok", {"id": 1, "error": "Disk full"})
    assert envoy.call(aside).status == "unknown"


def test_changes_that_cannot_be_committed_are_not_ok(host, database_url):
    @tool
    def clash():
        add("a")
        add("a")

    @tool
    def swallow():
        add("b")
        db().session.flush()
        with suppress(DBAPIError):
            db().session.execute(text("select * from nowhere"))

    envoy = host(clash, swallow)
    call = envoy.call(clash)
    assert (call.status, "committed" in call.model_text, envoy.saved()) == ("unknown", True, [])
    expected = ("ok", ["b"]) if "sqlite" in str(database_url) else ("unknown", [])
    assert (envoy.call(swallow).status, envoy.saved()) == expected


def test_around_call_may_bring_its_own_session_and_cannot_deny_what_was_done(host):
    @contextmanager
    def around(ctx):
        with current_app.app_context():
            yield
            is_entered = db().session.info.get("entered")
        if is_entered == "vetoed":
            raise Forbidden
        if is_entered:
            add("after")

    @tool
    def enrol(name: str):
        db().session.info["entered"] = name
        add(name)

    envoy = host(enrol, around_call=around)
    assert [envoy.call(enrol, {"name": n}).status for n in ("a", "vetoed")] == ["ok", "unknown"]
    assert envoy.saved() == ["a", "after", "vetoed"]
