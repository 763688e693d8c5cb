"""What a team's model admin may and may not do, with an app that is installed for these tests alone."""

from types import ModuleType, SimpleNamespace
from unittest.mock import patch

import pytest
from django.apps import apps
from django.conf import settings
from django.contrib.admin import TabularInline, site
from django.contrib.auth.models import Group, User
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test import override_settings
from django.urls import get_resolver, path

from agentops.admin import ModelAdmin
from console.admin.pages import Page, registered_pages
from console.models import Approval, AuditEntry, Task

APP = "tests.admin.apps.crew"
SHIFTS = "/admin/crew/shift/"


@pytest.fixture(scope="module")
def crew(django_db_setup, django_db_blocker):
    with override_settings(INSTALLED_APPS=[*settings.INSTALLED_APPS, APP], TEAM_APPS=[APP]):
        models = list(apps.get_app_config("crew").get_models())
        tables = [model for model in models if not model._meta.proxy]
        with django_db_blocker.unblock(), connection.schema_editor() as editor:
            for model in tables:
                editor.create_model(model)
        yield SimpleNamespace(**{model.__name__: model for model in models})
        with django_db_blocker.unblock(), connection.schema_editor() as editor:
            for model in reversed(tables):
                editor.delete_model(model)


@pytest.fixture
def register(crew, settings):
    others = [url for url in get_resolver().url_patterns if str(url.pattern) != "admin/"]

    def add(model, **options):
        options = {"__module__": APP, "view_roles": ["viewer"], "change_roles": ["operator"], **options}
        site.register(model, type("Mine", (ModelAdmin,), options))
        urls = ModuleType("urls")
        urls.urlpatterns = [*others, path("admin/", site.urls)]
        settings.ROOT_URLCONF = urls

    with patch.dict(site._registry):
        yield add


@pytest.fixture
def shift(crew, operator, client):
    client.force_login(operator)
    return crew.Shift.objects.create(person=operator, contact=crew.Contact.objects.create(email="jo@a.test"))


def inline(model, **options):
    return type("Rows", (TabularInline,), {"model": model, **options})


@pytest.mark.parametrize(
    "option", ["actions_row", "actions_list", "actions_detail", "actions_submit_line", "change_form_datasets"]
)
def test_unfolds_own_actions_are_refused(crew, register, option):
    with pytest.raises(ImproperlyConfigured, match=f"Mine sets {option}"):
        register(crew.Shift, **{option: ["close"]})


def test_nested_inlines_are_refused(crew, register):
    with pytest.raises(ImproperlyConfigured, match="Rows has nested inlines"):
        register(crew.Contact, inlines=[inline(crew.Shift, inlines=[inline(crew.Note)])])


def test_the_consoles_models_and_their_proxies_are_refused(crew, register):
    for model in (Task, Approval, User, Group, User.groups.through, crew.Colleague):
        with pytest.raises(ImproperlyConfigured, match=f"{model._meta.label} cannot have"):
            register(model)
        with pytest.raises(ImproperlyConfigured, match=f"{model._meta.label} cannot have"):
            register(crew.Shift, inlines=[inline(model)])


@pytest.mark.parametrize(
    ("roles", "readers", "editable"),
    [
        ({}, ["viewer", "operator"], True),
        ({"view_roles": ["admin"]}, [], False),
        ({"change_roles": ["admin"]}, ["viewer", "operator"], False),
        ({"view_roles": [], "change_roles": ["operator"]}, ["operator"], True),
        ({"change_roles": ["viewer"]}, ["viewer", "operator"], False),
    ],
)
def test_an_inline_and_its_parent_must_both_allow(
    crew, register, client, shift, viewer, operator, roles, readers, editable
):
    register(crew.Shift, fields=["pin"], inlines=[inline(crew.Note, **roles)])
    note, url = shift.note_set.create(text="Door code"), f"{SHIFTS}{shift.pk}/change/"
    rows = {"TOTAL_FORMS": 1, "INITIAL_FORMS": 1, "0-id": note.pk}
    for user in (viewer, operator):
        client.force_login(user)
        assert ("Door code" in client.get(url).text) == (user.username in readers)
        form = {f"note_set-{name}": value for name, value in (rows | {"0-text": user.username}).items()}
        client.post(url, {"pin": "1", **form})
    assert shift.note_set.get().text == ("operator" if editable else "Door code")


def test_the_log_counts_a_cascade_and_holds_no_natural_key(crew, register, client, shift):
    register(crew.Contact, actions=["call"], call=lambda self, request, rows: None)
    shift.note_set.bulk_create([crew.Note(shift=shift), crew.Note(shift=shift)])
    client.post("/admin/crew/contact/add/", {"email": "al@a.test"})
    client.post("/admin/crew/contact/", {"action": "call", "_selected_action": "al@a.test"})
    client.post("/admin/crew/contact/jo@a.test/delete/", {"post": "yes"})
    entries = AuditEntry.objects.filter(action__startswith="row.").order_by("pk")
    assert list(entries.values_list("action", "subject", "subject_id", "data")) == [
        ("row.added", "crew.contact", "", {"fields": ["email"]}),
        ("row.action", "crew.contact", "", {"name": "call", "count": 1, "ids": []}),
        ("row.removed", "crew.contact", "", {"cascade": {"crew.shift": 1, "crew.note": 2}}),
    ]


@pytest.mark.parametrize("raw_id_fields", [[], ["server"]])
def test_a_form_may_point_to_the_consoles_rows(crew, register, client, shift, admin, raw_id_fields):
    register(crew.Contact, view_roles=[], change_roles=[], search_fields=["email"])
    options = {"autocomplete_fields": ["person", "contact"], "raw_id_fields": raw_id_fields}
    register(crew.Shift, inlines=[inline(crew.Note)], **options)
    form = client.get(f"{SHIFTS}add/").text
    assert (">admin</option>" in form, ">jo@a.test</option>" in form) == (True, True)
    client.force_login(admin)
    form = client.get(f"{SHIFTS}add/").text
    assert ('data-field-name="person"' in form, 'data-field-name="contact"' in form) == (False, True)


def test_a_list_takes_only_the_filters_that_it_offers(crew, register, client, shift):
    register(crew.Shift, list_filter=["person", "contact"], date_hierarchy="day")
    offered = [f"person__id__exact={shift.person_id}", "contact__email__exact=jo@a.test", "day__year=2020"]
    assert [client.get(f"{SHIFTS}?{query}").context["cl"].result_count for query in offered] == [1] * 3
    others = ["pin__startswith=4", "pin=4711", "person__password__exact=a"]
    assert [client.get(f"{SHIFTS}?{query}").status_code for query in others] == [400] * 3


@pytest.mark.parametrize(("route", "name"), [("a/", "console_agent_changelist"), ("console/agent/add/", "a")])
def test_a_page_cannot_take_a_model_admins_name_or_address(register, monkeypatch, route, name):
    monkeypatch.setattr(
        "console.admin.site.registered_pages", [*registered_pages, Page(route, print, name, ())]
    )
    with pytest.raises(ImproperlyConfigured, match="Two pages have"):
        site.get_urls()
