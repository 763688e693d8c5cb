"""Matches the names that people type into filters, in any letter case."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db.models import Q

from console.models import Agent


def case_forms(text: str) -> set[str]:
    """What a case-insensitive lookup must try: SQLite, and PostgreSQL in the C locale, fold only ASCII."""
    return {text} if text.isascii() else {text, text.lower(), text.upper(), text.capitalize(), text.title()}


def any_case(column: str, text: str) -> Q:
    return Q.create([(f"{column}__iexact", form) for form in case_forms(text)], Q.OR)


def spellings(typed: str, names: Iterable[str]) -> list[str]:
    """Return the names that it may mean. If two differ only in case, the exact one excludes the other."""
    same = [name for name in names if name.casefold() == typed.casefold()]
    return [typed] if typed in same else same


def agent_ids(typed: str) -> list[int]:
    ids = dict(Agent.objects.filter(any_case("name", typed)).values_list("name", "pk"))
    return [ids[name] for name in spellings(typed, ids)]


def of_agent(typed: str) -> Q:
    """For rows that have an `agent`. An empty name selects all."""
    return Q(agent__in=agent_ids(typed)) if typed else Q()


def account_ids(typed: str) -> list[int]:
    ids = dict(User.objects.filter(any_case("username", typed)).values_list("username", "pk"))
    return [ids[name] for name in spellings(typed, ids)]
