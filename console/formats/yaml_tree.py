"""Reads YAML, within the limits, as mappings, lists, text and None.

Scalars stay text until a model says what they are. YAML's own guesses would make `no` false, `010` eight
and `1:30` ninety.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from console.policy import limits
from console.protocol.values import as_list, sanitize_text

Path = tuple[str | int, ...]
_TAG = "tag:yaml.org,2002:"


class BadFile(Exception):
    """The message names the location and the cause."""


class _BareScalar(str):
    """A scalar without quotes."""


def parse_bare_scalars(value: Any, booleans: Mapping[str, bool] = {}) -> Any:
    """Parse unquoted numbers and booleans as JSON does, for a part of the file such as a schema."""
    if isinstance(value, _BareScalar):
        with suppress(ValueError):
            return booleans[value.lower()] if value.lower() in booleans else json.loads(value.lower())
    if isinstance(value, dict):
        return {key: parse_bare_scalars(item, booleans) for key, item in value.items()}
    return [parse_bare_scalars(item, booleans) for item in value] if isinstance(value, list) else value


def parse_settings(value: Any) -> Any:
    """Also parse YAML's booleans, since a graph's code would take the text "no" as true."""
    return parse_bare_scalars(value, yaml.SafeLoader.bool_values)


@dataclass
class Tree:
    value: Any = None
    lines: dict[Path, int] = field(default_factory=dict)

    def location(self, path: Path) -> str:
        """Return text such as "line 3: agents.support". A merged key has the line of its parent."""
        known = (self.lines.get(path[:length]) for length in range(len(path), -1, -1))
        line = next(filter(None, known), 1)
        return f"line {line}: {'.'.join(str(part)[:200] for part in path) or 'the top level'}"


def read(content: bytes) -> Tree:
    if len(content) > limits.YAML_BYTES:
        raise BadFile(f"the file is larger than the limit of {limits.YAML_BYTES:,} bytes")
    if re.match(rb"(\xef\xbb\xbf)?(?:\s|//.*)*+[{]", content):
        # JSON is YAML, except that it may be indented with tabs, and editors allow it comments.
        content = re.sub(rb"(?m)^[ \t]*(//.*)?|(?<=\":)\t", b" ", content.removeprefix(b"\xef\xbb\xbf"))
    try:
        documents = [node for node in yaml.compose_all(content, _Loader) if node.tag != f"{_TAG}null"]
    except yaml.MarkedYAMLError as error:
        raise BadFile(_format_syntax_error(error)) from error
    except yaml.reader.ReaderError as error:
        raise BadFile(
            f"position {error.position}: this is not plain text ({error.reason}); save the file as UTF-8"
        ) from error
    except (ValueError, OverflowError) as error:  # PyYAML raises these for an escape such as \UFFFFFFFF.
        raise BadFile(f"this is not valid YAML: {error}") from error
    if len(documents) > 1:
        raise BadFile(f"line {_line(documents[1])}: a second document begins; remove the --- before it")
    builder = _Builder()
    builder.tree.value = builder.build(documents[0], ()) if documents else None
    return builder.tree


def _line(node: yaml.Node | yaml.Event) -> int:
    return node.start_mark.line + 1 if node.start_mark else 1


def _scalar_text(node: yaml.Node) -> str:
    """JSON escapes an emoji as two surrogates, which PyYAML leaves apart."""
    return sanitize_text(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))


def _format_syntax_error(error: yaml.MarkedYAMLError) -> str:
    mark, begun = error.problem_mark, error.context_mark
    where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
    context = f" ({error.context} from line {begun.line + 1})" if begun else ""
    hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
    return f"{where}this is not valid YAML: {error.problem}{context}{hint}"


def _check_size(line: int, depth: int, values: int, characters: int = 0) -> None:
    if depth > limits.YAML_DEPTH:
        raise BadFile(f"line {line}: nested deeper than the limit of {limits.YAML_DEPTH} levels")
    if values > limits.YAML_VALUES or characters > limits.YAML_CHARACTERS:
        raise BadFile(
            f"line {line}: with its aliases written out, the file passes the limit of "
            f"{limits.YAML_VALUES:,} values or {limits.YAML_CHARACTERS:,} characters"
        )


class _Loader(yaml.SafeLoader):
    depth = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        _check_size(_line(self.peek_event()), self.depth, self.values)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Builder:
    def __init__(self) -> None:
        self.tree = Tree()
        self.values = self.characters = 0

    def build(self, node: yaml.Node, path: Path) -> Any:
        self.values += 1
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        _check_size(_line(node), len(path), self.values, self.characters)
        self.tree.lines.setdefault(path, _line(node))
        if node.tag not in yaml.SafeLoader.yaml_constructors and node.tag != f"{_TAG}value":
            raise BadFile(f"{self.tree.location(path)}: the tag {node.tag} is not supported")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*path, index)) for index, item in enumerate(node.value)]
        if node.tag == f"{_TAG}null":
            return None
        return _scalar_text(node) if getattr(node, "style", None) else _BareScalar(_scalar_text(node))

    def _mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise BadFile(f"line {_line(key)}: a key must be a name, not a list or a mapping")
            name = _scalar_text(key)
            if name in own:
                raise BadFile(f"{self.tree.location((*path, name))}: given again on line {_line(key)}")
            self.tree.lines[(*path, name)] = _line(key)
            own[name] = self.build(value, (*path, name))
        merged = own.pop("<<", [])
        sources = as_list(merged)
        if not all(isinstance(source, dict) for source in sources):
            raise BadFile(f"{self.tree.location((*path, '<<'))}: only mappings can be merged")
        return {name: value for source in [*reversed(sources), own] for name, value in source.items()}
