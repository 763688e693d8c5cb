"""An agent's sets of cases. Every change increments the set's revision, which outdates earlier runs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.agents.locks import lock_agent
from console.actions.audit import Erasable, audit
from console.actions.operations import deleting
from console.actions.tasks.attachments import attachments_of, delete_unused_attachments, unknown_file_error
from console.actions.tasks.inputs import as_title, graph_input_for
from console.actions.tasks.settings import check_context, columns_after_edit, require_may_set
from console.errors import Conflict, Forbidden, Invalid, NotFound
from console.models import Agent, Case, CaseSet, Evaluation
from console.policy.attachments import files_in
from console.policy.roles import Verb
from console.policy.task_settings import PARTS, check_end_user, graph_values, parse_settings
from console.protocol.values import digest, sanitize_text
from console.queries.access import Actor, can, require
from console.releases.queries.task_results import has_messages
from console.releases.rules.case_files import read_rows
from console.releases.rules.cases import MAX_CASES, BadCase, CaseSpec, parse_case
from console.vault import UnreadableSecret

MAX_SETS = 50
_MAX_REPORTED_ERRORS = 10


@dataclass(frozen=True)
class ImportResult:
    added: int
    already_there: int


@transaction.atomic
def ensure_set(agent: Agent, name: str, *, actor: Actor) -> CaseSet:
    require(actor, Verb.RELEASE)
    if not 0 < len(name := sanitize_text(name).strip()) <= 200:
        raise Invalid(_("A set needs a name of at most 200 characters."), field="name")
    lock_agent(agent.pk)
    found, added = agent.sets.get_or_create(name=name)
    if added:
        if agent.sets.count() > MAX_SETS:
            raise Conflict(_("An agent has at most %(most)s sets.") % {"most": MAX_SETS})
        audit("set.added", found, actor=actor)
    return found


@transaction.atomic
def remove_set(case_set: CaseSet, *, actor: Actor) -> None:
    """Delete the set and its reports. Admins only, since this unblocks any version that the set blocks."""
    require(actor, Verb.CONFIGURE)
    _require_not_running(case_set := lock_set(case_set))
    audit("set.removed", case_set, actor=actor, cases=case_set.size)
    case_set.delete()
    delete_unused_attachments()


@transaction.atomic
def add_case(case_set: CaseSet, given: Mapping[str, Any], *, actor: Actor) -> Case:
    require(actor, Verb.RELEASE)
    case = populate_case(Case(set=(case_set := lock_set(case_set)), author=actor.username), given, actor)
    if case_set.cases.filter(digest=case.digest).exists():
        raise Conflict(_("The set has this very case already."))
    case.save()
    record_set_change(case_set, "case.added", actor, case=case.pk)
    return case


@transaction.atomic
def change_case(case: Case, given: Mapping[str, Any], *, actor: Actor) -> Case:
    """Update the case, keeping its recorded results."""
    case = _lock_for_change(case, actor)
    before = case.checks
    populate_case(case, given, actor).save()
    checks = Erasable({"checks": {"from": before, "to": case.checks}}, task=case.source_id)
    record_set_change(case.set, "case.changed", actor, checks, case=case.pk)
    return case


@transaction.atomic
def remove_case(case: Case, *, actor: Actor) -> None:
    case = _lock_for_change(case, actor)
    if case.source_id:  # Clear the reports' copies of the task's text, which nothing could find later.
        deleting.delete_cases(Case.objects.filter(pk=case.pk))
    else:
        Case.objects.filter(pk=case.pk).delete()
    record_set_change(
        case.set, "case.removed", actor, Erasable({"name": case.name}, task=case.source_id), case=case.pk
    )


@transaction.atomic
def import_cases(
    case_set: CaseSet, content: bytes, *, actor: Actor, replace: bool = False, encoding: str = ""
) -> ImportResult:
    """Import all of the file's cases or none. With `replace`, also delete cases that are not in the file."""
    require(actor, Verb.CONFIGURE if replace else Verb.RELEASE)
    case_set = lock_set(case_set)
    try:
        parsed = _parse_cases(case_set, read_rows(content, encoding), actor)
    except BadCase as error:
        raise Invalid(_("%(error)s\nNothing was imported.") % {"error": error}, field="file") from error
    wanted = {case.digest: case for case in parsed}
    stored = dict(case_set.cases.values_list("pk", "digest"))
    if removed_ids := [pk for pk, name in stored.items() if replace and name not in wanted]:
        _require_not_running(case_set)
        Case.objects.filter(pk__in=removed_ids).delete()
        delete_unused_attachments()
    known = set(stored.values())
    new = Case.objects.bulk_create(case for name, case in wanted.items() if name not in known)
    if new or removed_ids:
        record_set_change(case_set, "set.imported", actor, added=len(new), removed=len(removed_ids))
    return ImportResult(len(new), len(parsed) - len(new))


def _parse_cases(case_set: CaseSet, rows: Iterable[tuple[str, dict[str, Any]]], actor: Actor) -> list[Case]:
    parsed, errors = [], []
    for place, given in rows:
        try:
            parsed.append(populate_case(Case(set=case_set, author=actor.username), given, actor))
        except (Invalid, Forbidden) as error:
            errors.append(f"{place}: {error}")
    if errors:
        more = (
            [f"… and {len(errors) - _MAX_REPORTED_ERRORS} more."]
            if len(errors) > _MAX_REPORTED_ERRORS
            else []
        )
        raise BadCase("\n".join(errors[:_MAX_REPORTED_ERRORS] + more))
    return parsed


def populate_case(case: Case, given: Mapping[str, Any], actor: Actor) -> Case:
    try:
        parsed_case = parse_case(given)
    except BadCase as error:
        raise Invalid(str(error), field=error.field) from error
    case.input, title = _first_valid_input(case.set.agent, *parsed_case.input_candidates)
    if parsed_case.history and not has_messages(case.input):
        raise Invalid("history: needs an input with messages", field="history")
    from langchain_core.messages import convert_to_messages

    try:
        convert_to_messages(parsed_case.history)
    except Exception as error:  # LangChain validates these, as it does an input's messages.
        raise Invalid(
            "history: should be a list of messages, each with role and content", field="history"
        ) from error
    if files := {file.digest for file in files_in([case.input, parsed_case.history])}:
        stored = attachments_of(case=case) if case.pk else attachments_of(thread__tasks__in=[case.source_id])
        if files - stored:
            raise unknown_file_error()
    case.name = as_title(parsed_case.name or title)
    case.history, case.checks, case.model_labelled = (
        parsed_case.history,
        parsed_case.checks,
        parsed_case.model_labelled,
    )
    _set_user_and_settings(case, parsed_case, actor)
    for_whom = (
        [case.user, case.masked_settings, case.secrets_digest()] if case.user or case.masked_settings else []
    )
    case.digest = digest(case.input, case.history, case.checks, *for_whom)
    return case


def _set_user_and_settings(case: Case, spec: CaseSpec, actor: Actor) -> None:
    """What the case has already stays, though the actor could not have set it."""
    agent, before = case.set.agent, graph_values(case.masked_settings)
    user = case.user if spec.user == case.user.strip() else spec.user  # A cell's text has been trimmed.
    if user:
        check_end_user(user)
    given = parse_settings(dict(spec))
    changed = [key for key, value in graph_values(given).items() if key not in before or before[key] != value]
    require_may_set(actor, agent, user if user != case.user else "", changed)
    columns = columns_after_edit(case, {part: given.get(part) for part in PARTS})
    if changed:
        with suppress(UnreadableSecret):
            check_context(agent, agent.version, Case(**columns).unmasked_settings())
    for name, value in (columns | {"user": user}).items():
        setattr(case, name, value)


def _first_valid_input(agent: Agent, first: Any, *others: Any) -> tuple[Any, str]:
    try:
        return graph_input_for(agent, first)
    except Invalid:
        if not (others and agent.takes_messages):
            raise
        return _first_valid_input(agent, *others)


def lock_set(case_set: CaseSet) -> CaseSet:
    rows = CaseSet.objects.select_for_update(of=["self"], no_key=True).select_related("agent")
    if (locked := rows.filter(pk=case_set.pk).first()) is None:
        raise NotFound(_("There is no such set."))
    return locked


def record_set_change(
    case_set: CaseSet, action: str, actor: Actor, erasable: Erasable | None = None, /, **facts: Any
) -> None:
    case_set.size, case_set.revision = case_set.cases.count(), case_set.revision + 1
    if case_set.size > MAX_CASES:
        raise Conflict(_("A set holds at most %(most)s cases. Start another.") % {"most": f"{MAX_CASES:,}"})
    case_set.save()
    audit(action, case_set, erasable, actor=actor, **facts)


def may_change(actor: Actor, case: Case) -> bool:
    """Only admins may change a case that has been run, since weakening it amounts to an override."""
    return can(actor, Verb.CONFIGURE) or (
        can(actor, Verb.RELEASE) and not (case.pk and case.attempts.exists())
    )


def _lock_for_change(case: Case, actor: Actor) -> Case:
    require(actor, Verb.RELEASE)
    case_set = lock_set(case.set)
    if (stored := case_set.cases.filter(pk=case.pk).first()) is None:
        raise NotFound(_("There is no such case."))
    if not may_change(actor, stored):
        raise Forbidden(_("This case has been run, so only an admin may change or remove it."))
    if stored.attempts.exists():
        _require_not_running(case_set)
    return stored


def _require_not_running(case_set: CaseSet) -> None:
    if case_set.evaluations.filter(status=Evaluation.Status.RUNNING).exists():
        raise Conflict(_("This set is being run. Wait for the evaluation, or cancel it."))
