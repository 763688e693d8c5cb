"""Digests are stored, and a waiting task finds its calls by them. So they may never change."""

import pytest
from pydantic import BaseModel, ConfigDict, RootModel

from console.protocol.values import digest, to_masked_json


class Loose(BaseModel):
    model_config = ConfigDict(extra="allow")
    a: int


class LikeADict(RootModel[dict[str, int]]):
    def keys(self):
        return self.root.keys()

    def __getitem__(self, key):
        return self.root[key]


@pytest.mark.parametrize("value", [{"b": 2, "a": 1}, Loose(a=1, b=2), LikeADict({"a": 1, "b": 2})])
def test_a_value_is_named_by_what_it_holds(value):
    assert to_masked_json(value) == {"a": 1, "b": 2}
    assert digest("tool", value) == "6277080f9ae33a253b6a9758f4880aef"
