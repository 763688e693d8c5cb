"""Reading a tool's argument rules, checking proposed ones, and previewing their effect.

The order of rules matters, so they are always given as a whole list. Each is a mapping of `KEYS`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.errors import Invalid, NotFound, format_choices
from console.models import ArgumentRule, Call, ToolRule
from console.models.retention import Part
from console.policy.causes import for_reader
from console.policy.levels import Risk
from console.policy.roles import Verb
from console.protocol.records import Via
from console.protocol.values import sanitize_value
from console.queries import rule_evaluation
from console.queries.access import Actor, require
from console.queries.large_values import whole_of_call
from console.queries.people import approver_groups, possible_approvers

_TERMS = ("approvals", "group", "not_requester", "expiry", "escalate_after", "escalate_to")
KEYS = ("when", "effect", "spot_check", *_TERMS)
GROUP_KEYS = ("group", "escalate_to")
MAX_RULES = 50
MAX_PREVIEW_CALLS = 100
_MAX_SCANNED_CALLS = 5000  # Calls with the tool's name, which may belong to other agents.

RuleSpecs = Sequence[Mapping[str, Any]]


class InvalidRule(Invalid):
    def __init__(self, index: int, key: str, cause: str) -> None:
        super().__init__(f"Rule {index + 1}, {key}: {cause}", field=f"rules.{index}.{key}")
        self.index, self.key, self.cause = index, key, cause


@dataclass(frozen=True)
class Outcome:
    """What the rules would do with a call at L3."""

    effect: str
    why: str
    rule: int | None  # Its position in the list, from 1.
    terms: dict[str, Any]
    unevaluable: bool = False


@dataclass(frozen=True)
class CallComparison:
    call: Call
    before: Outcome
    after: Outcome

    @property
    def changed(self) -> bool:
        return (self.before.effect, self.before.terms) != (self.after.effect, self.after.terms)


@dataclass(frozen=True)
class Preview:
    calls: list[CallComparison]
    warnings: list[str]


def find_tool(tool_id: int, *, actor: Actor) -> ToolRule:
    require(actor, Verb.OBSERVE)
    if tool := ToolRule.objects.select_related("agent").filter(pk=tool_id).first():
        return tool
    raise NotFound(_("There is no such tool."))


def rules_of(tool: ToolRule) -> list[dict[str, Any]]:
    return [as_mapping(rule) for rule in tool.argument_rules.select_related(*GROUP_KEYS)]


def preview_rules(tool: ToolRule, proposed: RuleSpecs, *, actor: Actor) -> Preview:
    """Evaluate the stored and the proposed rules against the tool's latest calls. Changes nothing."""
    require(actor, Verb.CONFIGURE)
    stored, new_rules = list(tool.argument_rules.select_related(*GROUP_KEYS)), build_rules(tool, proposed)
    latest = list(
        Call.objects.filter(name=tool.name).order_by("-id").values_list("pk", flat=True)[:_MAX_SCANNED_CALLS]
    )
    own = (
        Call.objects.without_checks()
        .filter(pk__in=latest, kind=tool.kind)
        .filter(Q(member=tool.agent.name) | Q(member="", task__agent=tool.agent))
    )
    own = own.exclude(task__thread__prunings__part=Part.PAYLOADS)  # Their arguments are deleted.
    calls = own.only("task", "via", "args", "started_at").order_by("-id")[:MAX_PREVIEW_CALLS]
    comparisons = [
        CallComparison(call, _outcome(tool, call, stored), _outcome(tool, call, new_rules)) for call in calls
    ]
    return Preview(comparisons, warnings(tool, new_rules))


def passes_no_gate(tool: ToolRule) -> bool:
    """Whether it runs without a call of its own, so that no rule can judge it."""
    if tool.via == Via.PROVIDER:
        return tool.risk == Risk.READ
    return not (tool.risk or tool.state_only or tool.asks_for_want_of_class)


def warnings(tool: ToolRule, rules: list[ArgumentRule]) -> list[str]:
    """Return warnings about rules that are valid but probably mistaken."""
    found, about = [], {"tool": tool.name}
    if rules and tool.risk == Risk.FORBIDDEN:
        found.append(_("%(tool)s is forbidden, so no rule applies.") % about)
    if rules and passes_no_gate(tool):
        return [_("%(tool)s runs freely, so no rule applies until it is classed as write or risky.") % about]
    for number, rule in enumerate(rules, 1):
        names = {"number": number, **about}
        if not rule.when and number < len(rules):
            found.append(_("Rule %(number)s fits every call, so those after it never apply.") % names)
        if rule.effect == ArgumentRule.Effect.RUN and not tool.risk and not tool.state_only:
            found.append(_("Rule %(number)s lets nothing through until %(tool)s is classed.") % names)
        if shortage := too_few_approvers(rule):
            found.append(_("Rule %(number)s: %(problem)s") % {"number": number, "problem": shortage})
    return found


def too_few_approvers(rule: ArgumentRule) -> str:
    """Return why its approvals could never be given, as people and groups stand now."""
    if rule.effect == ArgumentRule.Effect.REFUSE or not (rule.group or rule.approvals > 1):
        return ""
    groups = [group.name for group in (rule.group, rule.escalate_to) if group] if rule.group else []
    if (able := possible_approvers(groups).count()) >= rule.approvals:
        return ""
    needs = ngettext("It needs %(count)d approval.", "It needs %(count)d approvals.", rule.approvals)
    has = (
        ngettext(
            "%(count)d person in “%(group)s” may decide.", "%(count)d people in “%(group)s” may decide.", able
        )
        if groups
        else ngettext("%(count)d person may decide.", "%(count)d people may decide.", able)
    )
    return f"{needs % {'count': rule.approvals}} {has % {'count': able, 'group': ', '.join(groups)}}"


def with_run_rule(rules: list[dict[str, Any]], when: str, spot_check: int) -> list[dict[str, Any]]:
    """Add a rule after those with a condition, so that it overrules none of them."""
    position = next((index for index, rule in enumerate(rules) if not rule["when"]), len(rules))
    new = as_mapping(ArgumentRule(when=when, effect=ArgumentRule.Effect.RUN.value, spot_check=spot_check))
    return [*rules[:position], new, *rules[position:]]


def _outcome(tool: ToolRule, call: Call, rules: list[ArgumentRule]) -> Outcome:
    judgement = rule_evaluation.evaluate_rules(tool, whole_of_call(call.args, call), rules)
    number = next((n for n, rule in enumerate(rules, 1) if rule is judgement.rule), None)
    if judgement.risk == Risk.FORBIDDEN:
        return Outcome(ArgumentRule.Effect.REFUSE, for_reader(judgement.cause), number, {})
    if judgement.risk != Risk.RISKY:
        return Outcome(ArgumentRule.Effect.RUN, "", number, {})
    rule_fields = as_mapping(judgement.rule or ArgumentRule())
    approval_terms = {key: rule_fields[key] for key in _TERMS}
    return Outcome(
        ArgumentRule.Effect.ASK, for_reader(judgement.cause), number, approval_terms, judgement.unevaluable
    )


def as_mapping(rule: ArgumentRule) -> dict[str, Any]:
    values = {key: getattr(rule, key) for key in KEYS}
    return values | {key: values[key] and values[key].name for key in GROUP_KEYS}


def build_rules(tool: ToolRule, proposed: RuleSpecs) -> list[ArgumentRule]:
    if len(proposed) > MAX_RULES:
        raise Invalid(_("A tool has at most %(most)s rules.") % {"most": MAX_RULES}, field="rules")
    groups, new_rules = {group.name: group for group in approver_groups()}, []
    for index, entry in enumerate(proposed):
        values = {key: sanitize_value(entry[key]) for key in KEYS if entry.get(key) not in (None, "")}
        for key in values.keys() & GROUP_KEYS:
            if values[key] not in groups:
                known = format_choices(list(groups))
                raise InvalidRule(
                    index,
                    key,
                    _("There is no group “%(name)s”. The groups are: %(known)s.")
                    % {"name": values[key][:200], "known": known},
                )
            values[key] = groups[values[key]]
        rule = ArgumentRule(tool=tool, position=index, **values)
        rule.when = rule.when.strip()
        try:
            rule.clean_fields()
            rule.clean()
        except ValidationError as error:
            key, (cause, *_more) = next(iter(error.message_dict.items()))
            raise InvalidRule(index, key, cause) from error
        new_rules.append(rule)
    return new_rules
