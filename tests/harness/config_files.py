"""`apply`, inside pytest's own process."""

from console.config.apply import apply_config
from console.config.schema.config_file import parse
from console.models import Agent
from console.queries.access import COMMAND_LINE, SYSTEM

TEAM_YAML = """
prompts: {house: {role: Be brief.}}
agents:
  boss: {prompt: Lead., pattern: supervisor, members: [clerk]}
  clerk:
    prompt: {use: house}
    output: {json_schema: {type: object, additionalProperties: false, properties: {n: {enum: [1, "2"]}}}}
"""


def apply_yaml(text):
    return apply_config(parse(text.encode()), actor=COMMAND_LINE)


def applied_changes(text):
    return apply_config(parse(text.encode()), actor=SYSTEM).changes


def current_definition(name):
    return Agent.objects.get(name=name).version.definition
