"""The defaults that a call gets for the arguments that it leaves out, read from its tool's JSON schema."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from console.policy.schemas import validation_error
from console.protocol.keys import DEFAULT_FACTORY_KEY

COMPUTED: Any = object()

_MAX_DEPTH = 20  # A schema may refer to itself.

Path = tuple[str | int, ...]
_SchemasByPath = dict[Path, dict[str, Any]]  # The part of a schema that gives each default.


def applied_defaults(args: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """Return each default, or `COMPUTED`, by a name such as `options.force`.

    `lines[*].qty` covers all the items that leave out `qty`.
    """
    found = [
        (_format_path(path, "*"), path, part.get("default", COMPUTED))
        for path, part in _find_defaults(args, schema).items()
    ]
    shared = {name: value for name, _, value in found}
    varying = {name for name, _, value in found if value != shared[name]}
    return {_format_path(path) if name in varying else name: value for name, path, value in found}


def fill_defaults(args: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Add the defaults to the arguments. A computed one stays out, so a rule on it cannot be evaluated."""
    filled = deepcopy(args)
    for (*outer, key), part in _find_defaults(args, schema).items():
        if "default" in part:
            holder: Any = filled
            for step in outer:
                holder = holder[step]
            holder[key] = part["default"]
    return filled


def changed(args: Any, old_schema: dict[str, Any], new_schema: dict[str, Any]) -> bool:
    """Whether the call gets other defaults under `new_schema` than the approver saw under `old_schema`."""
    before, after = _find_defaults(args, old_schema), _find_defaults(args, new_schema)
    # A schema that names no factory for an optional argument showed nothing for it that could have changed.
    unnamed = _find_defaults(args, old_schema, every_optional=True).keys() - before.keys()
    after = {
        path: part for path, part in after.items() if not (DEFAULT_FACTORY_KEY in part and path in unnamed)
    }

    def values(found: _SchemasByPath) -> dict[Path, Any]:
        return {path: part.get("default", (part.get(DEFAULT_FACTORY_KEY),)) for path, part in found.items()}

    return values(before) != values(after)


def _format_path(path: Path, index: str = "") -> str:
    steps = (f"[{index or step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def _find_defaults(args: Any, root: dict[str, Any], *, every_optional: bool = False) -> _SchemasByPath:
    def walk(value: Any, schema: Any, path: Path, depth: int) -> _SchemasByPath:
        if not isinstance(value, dict | list) or depth == 0:
            return {}
        found: _SchemasByPath = {}
        for part in _subschemas(schema, root):
            for key, inner in _member_schemas(value, part):
                if isinstance(value, list) or key in value:
                    found |= walk(value[key], inner, (*path, key), depth - 1)
                elif source := next(filter(_gives_default, _subschemas(inner, root)), None):
                    found[*path, key] = source
                elif every_optional:
                    found[*path, key] = {}
            alternatives = [*_list_at(part, "anyOf"), *_list_at(part, "oneOf")]
            fitting = [one for one in alternatives if isinstance(one, dict) and _fits(value, one, root)]
            # The tool may coerce a value that matches none of them.
            objects = [one for one in alternatives if one != {"type": "null"}]
            found |= _merge_alternatives([walk(value, one, path, depth - 1) for one in fitting or objects])
        return found

    return walk(args, root, (), _MAX_DEPTH)


def _gives_default(part: dict[str, Any]) -> bool:
    return "default" in part or DEFAULT_FACTORY_KEY in part


def _member_schemas(value: dict[str, Any] | list[Any], part: dict[str, Any]) -> list[tuple[Any, Any]]:
    if isinstance(value, list):
        first = _list_at(part, "prefixItems") or _list_at(part, "items")
        return [(n, first[n] if n < len(first) else part.get("items")) for n in range(len(value))]
    named = part["properties"] if isinstance(part.get("properties"), dict) else {}
    return list((dict.fromkeys(value, part.get("additionalProperties")) | named).items())


def _merge_alternatives(alternatives: list[_SchemasByPath]) -> _SchemasByPath:
    """The tool chooses among the members of a union, so a default is known only if they all have the same."""
    merged = {path: part for found in alternatives for path, part in found.items()}
    for path, part in merged.items():
        if any(
            found.get(path, {}).get("default", COMPUTED) != part.get("default", COMPUTED)
            for found in alternatives
        ):
            merged[path] = {DEFAULT_FACTORY_KEY: ""}
    return merged


def _fits(value: Any, part: dict[str, Any], root: dict[str, Any]) -> bool:
    return not validation_error(
        value, {key: root[key] for key in ("$defs", "definitions") if key in root} | part
    )


def _subschemas(schema: Any, root: dict[str, Any], depth: int = 4) -> Iterator[dict[str, Any]]:
    """Yield the schema, and those that apply with it through `$ref` and `allOf`."""
    if isinstance(schema, dict) and depth:
        yield schema
        for other in (_resolve_ref(schema.get("$ref"), root), *_list_at(schema, "allOf")):
            yield from _subschemas(other, root, depth - 1)


def _resolve_ref(reference: Any, root: dict[str, Any]) -> Any:
    start, *steps = str(reference).split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def _list_at(part: dict[str, Any], keyword: str) -> list[Any]:
    return part[keyword] if isinstance(part.get(keyword), list) else []
