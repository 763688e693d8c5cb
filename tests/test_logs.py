import io
import logging

import pytest
import redis

from console.logs import MAX_CHARACTERS, REPEAT_INTERVAL_SECONDS, JsonFormatter, RepeatFilter, SafeFormatter


@pytest.fixture
def log():
    """Logs a record, and gives the lines that it wrote."""
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter("LINE %(message)s"))
    handler.addFilter(RepeatFilter())

    def write(text, *, at=0, error=None, **fields):
        handler.setStream(stream := io.StringIO())
        cause = error and (type(error), error, None)
        record = {"msg": text, "levelno": logging.ERROR, "created": at, "exc_info": cause, **fields}
        handler.handle(logging.makeLogRecord(record))
        return stream.getvalue().splitlines()

    return write


@pytest.mark.parametrize(
    "odd", ["\n", "\r", "\r\n", "\x0b", "\x1b[2J", "\x85", "\u2028", "\0", "\ud800"], ids=ascii
)
def test_outside_text_cannot_pose_as_a_line_or_steer_a_terminal(log, odd):
    first, *rest = log(f"a{odd}LINE forged", error=ValueError(f"b{odd}LINE forged"))
    assert first.startswith("LINE a")
    assert all(line.startswith("    ") for line in rest)
    assert "".join([first, *rest]).isprintable()


def test_a_repeated_error_is_logged_once_a_minute_with_its_count(log):
    assert log("down") == ["LINE down"]
    assert log("down", at=1) == log("down", at=REPEAT_INTERVAL_SECONDS - 1) == []
    assert log("other", at=2)
    assert log("down", at=3, error=ValueError("another cause"))
    assert log("down", at=REPEAT_INTERVAL_SECONDS) == ["LINE down [2 repeats were left out]"]


def test_a_lost_redis_takes_two_lines(log):
    assert log("failed", error=redis.ConnectionError("refused")) == [
        "LINE failed",
        "    Redis does not answer: refused",
    ]


@pytest.mark.parametrize("formatter", [SafeFormatter(), JsonFormatter()])
def test_a_malformed_call_is_logged_and_redacted_like_any_other(formatter):
    line = formatter.format(logging.makeLogRecord({"msg": "%d", "args": ("ana@example.com",)}))
    assert ("malformed" in line, "ana@example.com" in line) == (True, False)


@pytest.mark.parametrize("formatter", [SafeFormatter, JsonFormatter])
def test_a_long_text_is_cut_and_not_inside_personal_data(formatter):
    text = "a " * (MAX_CHARACTERS // 2 - 5) + "4111 1111 1111 1111" + " b" * 1_000_000
    line = formatter().format(logging.makeLogRecord({"msg": text, "result": [text]}))
    assert len(line) < 2.1 * MAX_CHARACTERS
    assert ("[cut from 2,050,009 characters]" in line, "a 4111" in line) == (True, False)
