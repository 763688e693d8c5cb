"""An agent defined without code (docs/reference/defined-agents.md). The admin form and `apply` both fill this in."""

import json
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from console.config.schema.sections import ANY_CASE, Count, Name, Removable, Section, or_empty
from console.formats import yaml_tree
from console.policy.json_text import json_fault
from console.policy.schemas import schema_problem

Pattern = Literal["react", "plan", "reflect", "supervisor", "pipeline", "debate"]
TEAM_PATTERNS = ("supervisor", "pipeline", "debate")
BuiltIn = Literal["web_search", "read_feed", "fetch_page", "describe_tables", "run_sql", "send_message"]
BUILT_IN_NAMES: tuple[str, ...] = get_args(BuiltIn)
PROMPT_PARTS = {
    "role": "Role and goal",
    "boundaries": "Boundaries",
    "input": "Input",
    "output": "Output format",
    "self_check": "Self-check",
}


def _to_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


def _json_schema(value: Any) -> Any:
    if value in (None, ""):
        return None
    try:
        schema = json.loads(value) if isinstance(value, str) else yaml_tree.parse_bare_scalars(value)
        json.dumps(schema, allow_nan=False)
        cause = schema_problem(schema)
    except (ValueError, RecursionError) as error:
        cause = json_fault(error)
    if cause:
        raise PydanticCustomError("schema", "Input should be a JSON Schema: {cause}", {"cause": cause})
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise PydanticCustomError("schema", 'Input should be a JSON Schema whose type is "object"')
    return schema


Text = Annotated[str, Field(max_length=50_000), BeforeValidator(lambda text: text or "")]
Names = Annotated[list[Name], Field(max_length=20), BeforeValidator(_to_list)]


class Parts(Section):
    role: Text = ""
    boundaries: Text = ""
    input: Text = ""
    output: Text = ""
    self_check: Text = ""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"role": value} if isinstance(value, str) else or_empty(value)


class LibraryPrompt(Removable, Parts):
    @classmethod
    def expand(cls, value: Any) -> Any:
        return Parts.expand(super().expand(value))


class Prompt(Parts):
    use: Name | None = None  # A prompt of the library, which gives the parts that are left empty.


class Output(Section):
    json_schema: Annotated[dict[str, Any] | None, BeforeValidator(_json_schema)] = None
    mode: Annotated[Literal["function", "native", "text"], ANY_CASE] = "function"
    sections: Names = []
    sourced: Annotated[list[Annotated[Literal["figures", "links"], ANY_CASE]], BeforeValidator(_to_list)] = []

    @property
    def has_checks(self) -> bool:
        return bool(self.json_schema or self.sections or self.sourced)


class Context(Section):
    summarize_after_tokens: Annotated[Count, Field(ge=200)] = 8000
    result_characters: Annotated[Count, Field(ge=200)] = 8000


class Memory(Section):
    enabled: bool = False
    top: Annotated[Count, Field(le=20)] = 4
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.3
    provider: Name | None = None  # Of the embeddings, if it is not the agent's own.
    model: Name | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return value and {"enabled": True} | value
        return {} if value is None else {"enabled": value}


class Definition(Section):
    prompt: Prompt = Prompt()
    provider: Name | None = None
    model: Name | None = None
    small_model: Name | None = None
    pattern: Annotated[Pattern, ANY_CASE] = "react"
    members: Names = []
    mcp_servers: Names = []
    built_in_tools: Annotated[list[Annotated[BuiltIn, ANY_CASE]], BeforeValidator(_to_list)] = []
    output: Output = Output()
    context: Context = Context()
    memory: Memory = Memory()


class ResolvedDefinition(Definition):
    """What a version stores: a definition with copies of what it refers to, so that it never changes."""

    library: Parts = Parts()
    team: dict[str, "ResolvedDefinition"] = {}

    @property
    def parts(self) -> dict[str, str]:
        merged = {
            name: getattr(self.prompt, name).strip() or getattr(self.library, name) for name in PROMPT_PARTS
        }
        return {name: text.strip() for name, text in merged.items() if text.strip()}

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        if "role" not in self.parts:
            raise PydanticCustomError("whole", "The prompt needs a role and goal.")
        minimum = {"supervisor": 1, "pipeline": 2, "debate": 2}.get(self.pattern, 0)
        if len(self.members) < minimum:
            context = {"pattern": self.pattern, "fewest": minimum}
            raise PydanticCustomError("whole", "A {pattern} needs {fewest} or more members.", context)
        if self.members and not minimum:
            raise PydanticCustomError("whole", "Only a supervisor, a pipeline or a debate has members.")
        if len(set(self.members)) < len(self.members):
            raise PydanticCustomError("whole", "A member is named twice.")
        return self
