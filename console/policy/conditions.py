"""Conditions on a call's arguments, such as `amount <= 50 and currency in ["USD", "EUR"]`."""

import ast
import re
import unicodedata
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _
from simpleeval import EvalWithCompoundTypes, InvalidExpression

from console.policy.causes import in_english
from console.protocol.causes import Cause, because, verbatim
from console.protocol.values import as_list

_CONSTANTS = {"true": True, "false": False, "null": None}
_FUNCTIONS: dict[str, Any] = {
    "len": len,
    "abs": abs,
    "lower": str.lower,
    "startswith": str.startswith,
    "endswith": str.endswith,
}
RESERVED_NAMES = {*_CONSTANTS, *_FUNCTIONS, "args"}
MAX_LENGTH = 1000
_KINDS = {"integer": "number", "number": "number", "string": "text"}
_RESULT_KINDS = {"len": "number", "abs": "number", "lower": "text"}
_ALLOWED_NODES = (
    *(ast.Expression, ast.BoolOp, ast.boolop, ast.Compare, ast.cmpop, ast.UnaryOp, ast.Not, ast.USub),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Call),
    *(ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Subscript),
)


class ConditionEvaluationError(Exception):
    def __init__(self, cause: Cause) -> None:
        super().__init__(in_english(cause))
        self.cause = cause


def condition_error(condition: str, arguments: Mapping[str, Any]) -> str | None:
    """Return why the condition is invalid, or None. `arguments` has each one's schema, if the tool's are known."""
    try:
        parts = list(ast.walk(ast.parse(condition.strip(), mode="eval")))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        # A no-break space, a curly quote or a full-width sign looks right to whoever pasted it.
        if code_point := re.search(r"U\+([0-9A-F]{4,6})", str(error)):
            name = unicodedata.name(chr(int(code_point[1], 16)), code_point[0]).lower()
            return _("It holds a %(character)s outside quotes. Type the plain character in its place.") % {
                "character": name
            }
        return _('It cannot be read. Write it like: amount <= 50 and currency == "USD"')
    for part in parts:
        if isinstance(part, ast.Tuple) and all(type(getattr(e, "value", "")) is int for e in part.elts[1:]):
            return _("Write a number without commas, and a list in square brackets.")
        if isinstance(part, ast.Attribute):
            return _('Write a nested field as name["%(field)s"], and a function as lower(name).') % {
                "field": part.attr
            }
        if not isinstance(part, _ALLOWED_NODES):
            return _("It may only compare, calculate, and combine with and, or and not.")
        if isinstance(part, ast.Call) and getattr(part.func, "id", "") not in _FUNCTIONS:
            return _("The functions are: %(names)s.") % {"names": ", ".join(_FUNCTIONS)}
        if isinstance(part, ast.Name) and arguments and part.id not in {*arguments, *RESERVED_NAMES}:
            names = {"name": part.id, "known": ", ".join(arguments)}
            return _("There is no argument “%(name)s”. There are: %(known)s. Text needs quotes.") % names
    comparisons = (part for part in parts if isinstance(part, ast.Compare))
    return next(filter(None, (_mixed_comparison(each, arguments) for each in comparisons)), None)


def _mixed_comparison(comparison: ast.Compare, arguments: Mapping[str, Any]) -> str | None:
    """A number is neither less than text nor equal to it, so such a rule would never do what it says."""
    for left, right in pairwise([comparison.left, *comparison.comparators]):
        for other in right.elts if isinstance(right, ast.List | ast.Tuple) else [right]:
            sides = {_kind_of(side, arguments): ast.unparse(side).replace("'", '"') for side in (left, other)}
            if sides.keys() == {"number", "text"}:
                return (
                    _(
                        "%(number)s is a number and %(text)s is text, so they cannot be compared. "
                        "Write a number without quotes, and text within them."
                    )
                    % sides
                )
    return None


def _kind_of(part: ast.expr, arguments: Mapping[str, Any]) -> str:
    """Return `number` or `text`, or nothing if it may be anything else."""
    match part:
        case ast.Constant(value=value):
            return {int: "number", float: "number", str: "text"}.get(type(value), "")
        case ast.UnaryOp(op=ast.USub()):
            return "number"
        case ast.Call(func=ast.Name(id=function)):
            return _RESULT_KINDS.get(function, "")
        case ast.Name(id=name) if isinstance(schema := arguments.get(name), dict):
            types = [
                each.get("type") if isinstance(each, dict) else ""
                for each in as_list(schema.get("anyOf", schema))
            ]
            kinds = {
                _KINDS.get(str(each), "") for one in types for each in as_list(one) or [""] if each != "null"
            }
            return kinds.pop() if len(kinds) == 1 else ""
    return ""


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
