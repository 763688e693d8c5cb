"""Finds the condition that would have passed the most of a tool's approved calls, and none of the others.

docs/reference/autonomy.md explains the method and its bound.
"""

import json
import keyword
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

from console.policy.conditions import MAX_LENGTH, RESERVED_NAMES, ConditionEvaluationError, evaluate_condition
from console.protocol.secrets import MASK

CONFIDENCE = 0.95
MAX_MISS_RATE = 0.05
MIN_TASKS = math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - MAX_MISS_RATE))
_MIN_SUPPORT = 5  # Approved calls with a value, or at or beyond each end of a range, before a rule passes it.
_MAX_CHOICES = 10
_MAX_CHOICE_LENGTH = 80
_MAX_DEPTH = 3
_MAX_ARGUMENTS = 30
_MAX_CANDIDATES = 20  # The longest runs, which are then trimmed.
_NUMERAL = re.compile(r"([^\w\s]|[A-Z]{3} )? ?-?\d[\d.,]*( ?\D{1,8})?")  # Perhaps with a currency or a unit.
_IDENTIFIER = re.compile(r"(^|_)(id|ID|no|number)$|[a-z](Id|ID|Number)$")

Path = tuple[str, ...]


@dataclass(frozen=True)
class Decision:
    args: dict[str, Any]  # With their defaults.
    approved: bool  # As it was: not edited, rejected or answered.
    task: Hashable


@dataclass(frozen=True)
class Finding:
    when: str
    passed: int
    tasks: int  # That the passed calls belong to.
    miss_bound: float
    ignored: list[str]  # The arguments that vary, and that the condition does not look at.

    @property
    def miss_percent(self) -> float:
        return math.ceil(self.miss_bound * 1000) / 10


class _Row:
    def __init__(self, decision: Decision, *, is_recent: bool) -> None:
        self.decision, self.is_recent = decision, is_recent
        self.values = dict(_leaves(decision.args))
        self.texts = {path: _as_literal(value) for path, value in self.values.items()}


def find_condition(decisions: Sequence[Decision], names: Collection[str] = ()) -> Finding | None:
    """`decisions` are in order of time. `names` are the arguments that the tool declares."""
    rows = [_Row(one, is_recent=index >= len(decisions) * 3 // 4) for index, one in enumerate(decisions)]
    paths = [path for path, _ in Counter(path for row in rows for path in row.values).most_common()]
    if len(paths) > _MAX_ARGUMENTS:
        return None
    numbers = [path for path in paths if _is_quantity(path, rows)]
    choices = [path for path in paths if path not in numbers and _is_choice(path, rows)]
    if any(_is_quantity_as_text(path, rows) for path in paths if path not in (*numbers, *choices)):
        return None  # A condition could set no limit on it.
    runs = [run for part in _parts(rows, choices) for run in _runs(part, numbers)]
    distinct = {tuple(run): None for run in sorted(runs, key=len, reverse=True) if len(run) >= MIN_TASKS}
    candidates = (_well_supported(list(run), numbers, choices) for run in islice(distinct, _MAX_CANDIDATES))
    for passed in sorted(candidates, key=len, reverse=True):
        # Calls of one task are decided with one mind, so each task counts once.
        tasks = len({row.decision.task for row in passed})
        bound = miss_bound(tasks, len(runs))
        # A range of times or serial numbers fits the past, and passes nothing that is still to come.
        is_current = sum(row.is_recent for row in passed) * 10 >= len(passed)
        if bound <= MAX_MISS_RATE and is_current:
            when, ignored = _describe(passed, paths, numbers, choices, names)
            if len(when) <= MAX_LENGTH and [row for row in rows if _holds(when, row)] == passed:
                return Finding(when, len(passed), tasks, bound, ignored)
    return None


def _holds(when: str, row: _Row) -> bool:
    """As the gate reads the condition, which has the last word on what it means."""
    try:
        return evaluate_condition(when, row.decision.args)
    except ConditionEvaluationError:
        return False


def miss_bound(clean: int, tries: int = 1) -> float:
    """Clopper and Pearson's upper bound after so many cases without a miss, with Bonferroni's correction."""
    return 1 - ((1 - CONFIDENCE) / tries) ** (1 / clean) if clean else 1


def _leaves(value: dict[str, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and len(path) + 1 < _MAX_DEPTH:
            yield from _leaves(item, (*path, key))
        else:
            yield (*path, key), item


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_quantity(path: Path, rows: list[_Row]) -> bool:
    values = [row.values[path] for row in rows if row.values.get(path) is not None]
    return any(map(_is_number, values)) and not _IDENTIFIER.search(path[-1])


def _is_choice(path: Path, rows: list[_Row]) -> bool:
    """Whether a few short values make up nearly all calls. A rule passes only those."""
    common = Counter(row.texts.get(path) for row in rows if path in row.values).most_common(_MAX_CHOICES)
    usable = sum(count for text, count in common if text)
    return usable >= 0.9 * sum(path in row.values for row in rows)


def _is_quantity_as_text(path: Path, rows: list[_Row]) -> bool:
    """Five digits or more, always as many, are taken for a code such as a postcode."""
    texts = [str(row.values[path]) for row in rows if path in row.values]
    is_code = all(text.isdigit() and len(text) == len(texts[0]) >= 5 for text in texts)
    numerals = sum(bool(_NUMERAL.fullmatch(text)) for text in texts)
    return not (is_code or _IDENTIFIER.search(path[-1])) and numerals >= 0.9 * len(texts)


def _as_literal(value: Any) -> str:
    """Return the value as a condition writes it, or nothing if it cannot."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_CHOICE_LENGTH and MASK not in text and "{" not in text else ""


def _parts(rows: list[_Row], choices: list[Path]) -> Iterator[list[_Row]]:
    """Yield all calls, then those with each value of each choice. Decisions play no part in this."""
    yield rows
    for path in choices:
        for text, count in Counter(row.texts.get(path) for row in rows).items():
            if text and MIN_TASKS <= count < len(rows):
                yield [row for row in rows if row.texts.get(path) == text]


def _runs(part: list[_Row], numbers: list[Path]) -> Iterator[list[_Row]]:
    """Yield the calls from each end of each quantity up to the first that was not approved."""
    yield part if all(row.decision.approved for row in part) else []
    for path in numbers:
        valued = [row for row in part if _is_number(row.values.get(path))]
        missed = [row.values[path] for row in valued if not row.decision.approved]
        lowest, highest = min(missed, default=math.inf), max(missed, default=-math.inf)
        yield [row for row in valued if row.values[path] < lowest]
        yield [row for row in valued if row.values[path] > highest]


def _well_supported(run: list[_Row], numbers: list[Path], choices: list[Path]) -> list[_Row]:
    """Leave out the calls with a rare value or an extreme one, so that no rule rests on a single approval."""
    passed = run
    for path in choices:
        counts = Counter(row.texts.get(path) for row in run)
        passed = [
            row for row in passed if (text := row.texts.get(path)) != "" and counts[text] >= _MIN_SUPPORT
        ]
    for path in numbers:
        values = sorted(row.values[path] for row in run if _is_number(row.values.get(path)))
        low, high = (
            (values[_MIN_SUPPORT - 1], values[-_MIN_SUPPORT]) if len(values) >= _MIN_SUPPORT else (1, 0)
        )
        passed = [
            row
            for row in passed
            if (value := row.values.get(path)) is None or (_is_number(value) and low <= value <= high)
        ]
    return passed


def _describe(
    passed: list[_Row],
    paths: list[Path],
    numbers: list[Path],
    choices: list[Path],
    names: Collection[str],
) -> tuple[str, list[str]]:
    """Return the condition, and what it ignores. It holds all else to what people have approved."""
    given = {key for row in passed for key in row.decision.args}
    clauses, ignored = [_absent((name,), names)[0] for name in names if name not in given], []
    paths = [path for path in paths if path[0] in given or path[0] not in names]
    for path in paths:
        name = _reference(path, names)
        if path not in numbers and path not in choices:
            ignored.append(name)
            continue
        values = [row.values[path] for row in passed if path in row.values]
        tests = _absent(path, names) if len(values) < len(passed) else []
        if path in choices:
            texts = sorted({text for row in passed if (text := row.texts.get(path))})
            tests += (
                [f"{name} == {texts[0]}" if len(texts) == 1 else f"{name} in [{', '.join(texts)}]"]
                if texts
                else []
            )
        else:
            tests += [f"{name} == null"] if None in values else []
            if present := [value for value in values if value is not None]:
                low, high = min(present), max(present)
                tests.append(f"{name} == {low}" if low == high else f"{low} <= {name} <= {high}")
        clauses.append(tests[0] if len(tests) == 1 else f"({' or '.join(tests)})")
    # An object, such as a request's body, declares no keys. One more than was ever approved makes it ask.
    for outer in dict.fromkeys(path[:depth] for path in paths for depth in range(1, len(path))):
        objects = [reduce(_member, outer, row.decision.args) for row in passed]
        if all(isinstance(each, dict) for each in objects):
            clauses.append(f"len({_reference(outer, names)}) <= {max(map(len, objects))}")
    return " and ".join(clauses), ignored


def _member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _absent(path: Path, names: Collection[str]) -> list[str]:
    """Return tests, one of which holds if the call lacks the argument or an object around it."""
    keys = (json.dumps(key, ensure_ascii=False) for key in path)
    return [f"{key} not in {_reference(path[:depth], names)}" for depth, key in enumerate(keys)]


def _reference(path: Path, names: Collection[str]) -> str:
    first = path[0] if path else ""
    is_plain = first in names and first.isascii() and first.isidentifier()
    is_plain = is_plain and not keyword.iskeyword(first) and first not in RESERVED_NAMES
    start, keys = (first, path[1:]) if is_plain else ("args", path)
    return start + "".join(f"[{json.dumps(key, ensure_ascii=False)}]" for key in keys)
