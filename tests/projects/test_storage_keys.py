import json
import sys
from dataclasses import dataclass
from fractions import Fraction

import pytest
from django.core.exceptions import ImproperlyConfigured

from console.projects.langgraph_json import Project
from console.runner.loading import imports
from console.runner.stock_storage import data_reader
from console.runner.storage.serializer import Serializer
from console.runner.storage.store import ProjectStore


@dataclass
class Parcel:
    weight: int


@pytest.fixture
def project(tmp_path):
    def read(**keys):
        (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": {"a": "./a.py:graph"}, **keys}))
        return Project(tmp_path)

    return read


@pytest.fixture
def load_error(project, monkeypatch):
    def load(**keys):
        read = project(**keys)
        return imports.load_project(read.folders, {"a": "./a.py:graph"}, read.storage)["a"].found

    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(imports, "project_store", ProjectStore())
    return load


def test_each_key_without_an_effect_is_named_at_any_depth(project):
    read = project(
        auth={"path": "x"},
        http={"app": "x", "cors": {"allow_origins": ["*"]}},
        ui=None,
        store={"index": {"embed": "a:b", "fields": None, "distance_type": "l2"}, "ttl": None, "path": "x"},
        checkpointer={"backend": "mongo", "ttl": {"default_ttl": 5}, "serde": {"other": 1}},
    )
    assert read.ignored_keys == [
        "store.path",
        "store.index.distance_type",
        "checkpointer.backend",
        "checkpointer.serde.other",
        "http.app",
    ]
    assert (read.storage.index.fields, read.storage.refusal) == (["$"], "")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"store": {"index": {"dims": 3}}}, "store.index.embed: Field required"),
        ({"store": {"ttl": {"default_ttl": -1}}}, "store.ttl.default_ttl: .* greater than"),
        ({"checkpointer": {"ttl": {"strategy": "forget"}}}, "checkpointer.ttl.strategy: .*keep_latest"),
        ({"store": "yes"}, "store: "),
    ],
)
def test_a_wrong_value_is_named(project, keys, cause):
    with pytest.raises(ImproperlyConfigured, match=cause):
        project(**keys)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"encryption": {"path": "./e.py:e"}}, "“encryption”, which the console does not support"),
        (
            {"store": {"index": {"embed": "./nowhere.py:embed"}}},
            "“store.index.embed” in langgraph.json cannot be loaded",
        ),
        ({"store": {"index": {"embed": "os.path:sep"}}}, "Expected a function or an Embeddings, not str"),
        ({"store": {"index": {"embed": "nobody:model"}}}, "nobody"),
    ],
)
def test_a_graph_does_not_load_without_what_it_relies_on(load_error, keys, cause):
    assert cause in load_error(**keys)


@pytest.mark.parametrize(
    ("serde", "known", "rebuilt"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"allowed_msgpack_modules": None}, True, False),
        ({"allowed_msgpack_modules": [["other", "Class"]]}, True, False),
        ({"allowed_msgpack_modules": [[*__name__.split("."), "Parcel"]]}, False, True),
        ({"allowed_msgpack_modules": True}, False, True),
    ],
)
def test_serde_says_which_classes_a_checkpoint_rebuilds(project, serde, known, rebuilt):
    settings = project(checkpointer={"serde": serde}).storage.serde
    serializer = Serializer([(__name__, "Parcel")] if known else [], settings, state_types=[])
    assert isinstance(serializer.loads_typed(serializer.dumps_typed(Parcel(1))), Parcel) == rebuilt
    assert isinstance(serializer.unpack(serializer.pack(Parcel(1))), Parcel) == (rebuilt or known)


def test_only_a_project_that_asks_for_it_unpickles(project):
    pickling = Serializer([], project(checkpointer={"serde": {"pickle_fallback": True}}).storage.serde)
    stored = pickling.dumps_typed(value := {"share": Fraction(1, 3), "of": 5})
    assert pickling.loads_typed(stored) == pickling.unpack(pickling.pack(value)) == value
    for reader in (Serializer([], project().storage.serde), data_reader()):
        assert reader.loads_typed(stored) == {"share": "1/3", "of": 5}
