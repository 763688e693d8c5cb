import subprocess
from io import StringIO
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError, call_command

from tests.harness.stack import MANAGE, Stack

pytestmark = pytest.mark.slow


def test_with_nothing_running_it_evaluates_a_file_and_reports_as_ci_expects(tmp_path, env_with_graphs):
    stack = Stack(tmp_path, env=env_with_graphs("counter"))  # Never started.
    (tmp_path / "cases.csv").write_text("name,input,intent\nlooks,look a,look\n<&\x01>,note b,refund\n")
    command = [*MANAGE, "eval", "counter", "--cases", "cases.csv", "--junit", "out/junit.xml"]
    done = subprocess.run(command, env=stack.env, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 1, done.stderr
    assert "The success rate is 50.0%, and 100% is needed." in done.stdout
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("3", "2")
    assert [(test.get("name"), test.findtext("failure")) for test in root.iter("testcase")][:2] == [
        ("1. looks", None),
        ("2. <&\ufffd>", "The intent is “note”, not “refund”."),
    ]
    assert stack.effects() == []


def test_beside_a_running_console_a_candidate_that_is_no_worse_passes(counter):
    counter.cases({"input": "look a", "intent": "look"}, {"input": "look b", "intent": "refund"})
    number = counter.draft(greeting="Hi")["number"]
    done = counter.scene.stack.manage("eval", "counter")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, f"counter v{number} passed."), done.stderr


def test_what_gives_no_verdict_has_a_status_of_its_own(db):
    with pytest.raises(CommandError, match="cannot be read") as refusal:
        call_command("eval", "clerk", "--cases", "missing.csv", stdout=StringIO())
    assert refusal.value.returncode == 2


def test_of_two_files_with_one_name_neither_is_dropped_in_silence(db, tmp_path):
    files = [tmp_path / folder / "cases.csv" for folder in ("en", "zh")]
    for file in files:
        file.parent.mkdir()
        file.write_text("input\nHello\n")
    with pytest.raises(CommandError, match="Two files are named"):
        call_command("eval", "clerk", *(f"--cases={file}" for file in files), stdout=StringIO())
