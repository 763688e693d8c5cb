"""Conditions on a call's arguments, such as `amount <= 50 and currency in ["USD", "EUR"]`."""

import ast
import re
import unicodedata
from collections.abc import Collection
from typing import Any

from simpleeval import EvalWithCompoundTypes, InvalidExpression

from console.policy.causes import in_english
from console.protocol.causes import Cause, because, verbatim

_CONSTANTS = {"true": True, "false": False, "null": None}
_FUNCTIONS: dict[str, Any] = {
    "len": len,
    "abs": abs,
    "lower": str.lower,
    "startswith": str.startswith,
    "endswith": str.endswith,
}
_ALLOWED_NODES = (
    *(ast.Expression, ast.BoolOp, ast.boolop, ast.Compare, ast.cmpop, ast.UnaryOp, ast.Not, ast.USub),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Call),
    *(ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Subscript),
)


class ConditionEvaluationError(Exception):
    def __init__(self, cause: Cause) -> None:
        super().__init__(in_english(cause))
        self.cause = cause


def condition_error(condition: str, arguments: Collection[str]) -> str | None:
    """Return why the condition is invalid, or None. `arguments` is empty if the tool's are unknown."""
    try:
        parts = list(ast.walk(ast.parse(condition.strip(), mode="eval")))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        # A no-break space, a curly quote or a full-width sign looks right to whoever pasted it.
        if code_point := re.search(r"U\+([0-9A-F]{4,6})", str(error)):
            name = unicodedata.name(chr(int(code_point[1], 16)), code_point[0]).lower()
            return f"It holds a {name} outside quotes. Type the plain character in its place."
        return 'It cannot be read. Write it like: amount <= 50 and currency == "USD"'
    for part in parts:
        if isinstance(part, ast.Tuple) and all(type(getattr(e, "value", "")) is int for e in part.elts[1:]):
            return "Write a number without commas, and a list in square brackets."
        if isinstance(part, ast.Attribute):
            return f'Write a nested field as name["{part.attr}"], and a function as lower(name).'
        if not isinstance(part, _ALLOWED_NODES):
            return "It may only compare, calculate, and combine with and, or and not."
        if isinstance(part, ast.Call) and getattr(part.func, "id", "") not in _FUNCTIONS:
            return f"The functions are: {', '.join(_FUNCTIONS)}."
        known = {*arguments, *_CONSTANTS, *_FUNCTIONS, "args"}
        if isinstance(part, ast.Name) and arguments and part.id not in known:
            return f"There is no argument “{part.id}”. There are: {', '.join(arguments)}. Text needs quotes."
    return None


def evaluate_condition(condition: str, args: dict[str, Any]) -> bool:
    """An empty condition holds for every call."""
    if not condition.strip():
        return True
    names = {"args": args, **args, **_CONSTANTS}
    try:
        result = EvalWithCompoundTypes(functions=dict(_FUNCTIONS), names=names, allowed_attrs={}).eval(
            condition
        )
    except KeyError as error:
        raise ConditionEvaluationError(because("no_argument", argument=str(error))) from error
    except TypeError as error:
        raise ConditionEvaluationError(because("mixed_types")) from error
    except ZeroDivisionError as error:
        raise ConditionEvaluationError(because("division_by_zero")) from error
    except (InvalidExpression, ValueError, LookupError, ArithmeticError, SyntaxError) as error:
        name = getattr(error, "name", None)
        cause = because("no_argument", argument=name) if name else verbatim(str(error)[:200])
        raise ConditionEvaluationError(cause) from error
    if not isinstance(result, bool):
        raise ConditionEvaluationError(because("not_a_test"))
    return result
