from tests.harness.model import Failure


def stored(stack):
    """Every byte of every table."""
    if stack.mode == "embedded":
        return b"".join(path.read_bytes() for path in stack.home.glob("db.sqlite3*"))
    tables = stack.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return repr([stack.query(f"SELECT * FROM {name}") for (name,) in tables]).encode()


def test_a_key_in_configurable_reaches_the_graph_and_is_never_stored_or_logged(either):
    assert either.answer(either.start("keyed")) == "26"
    assert either.key.encode() in stored(either.stack)
    assert b"sk-configurable" not in stored(either.stack)
    assert not any("sk-configurable" in process.log() for process in either.stack.processes)


def test_a_key_that_the_provider_echoes_in_an_error_is_hidden(either):
    task = either.start("own_key", Failure(401, message="Incorrect API key provided: sk-own-key-0123456789."))
    assert "provided: [secret]" in either.api.until(task, "failed")["stop_detail"]
    assert b"sk-own-key" not in stored(either.stack)
    assert not any("sk-own-key" in process.log() for process in either.stack.processes)
