import pytest
from django.core.exceptions import ImproperlyConfigured

from console.projects.langgraph_json import Project

CLEAN = '{"graphs": {"a": "./a.py:graph", "b": {"path": "./b.py:graph", "description": "Führt"}}}'


@pytest.fixture
def read(tmp_path):
    def graphs(text, encoding="utf-8"):
        (tmp_path / "langgraph.json").write_text(text, encoding)
        return Project(str(tmp_path)).graphs

    return graphs


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(read, encoding):
    assert read(f"{CLEAN}\r\n", encoding) == read(CLEAN)


@pytest.mark.parametrize(("written", "meant"), [("null", ""), (r'" x\u0000"', "x\ufffd")])
def test_any_description_can_be_stored(read, written, meant):
    assert read(CLEAN.replace('"Führt"', written))["b"].description == meant


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("}}}", "},}}", "line 1 column .* a comma before"),
        ('"path"', '"file"', "graphs.b.path: Field required"),
        ('"a"', f'"{"a" * 201}"', "at most 200 characters"),
    ],
    ids=["comma", "no path", "long name"],
)
def test_a_fault_is_named(read, old, new, cause):
    with pytest.raises(ImproperlyConfigured, match=cause):
        read(CLEAN.replace(old, new))
