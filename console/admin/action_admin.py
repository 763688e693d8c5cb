"""The base class of model admins whose rows change only through actions of their own."""

from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.forms import BoundField, Form
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.admin.base import ReadOnlyAdmin
from console.admin.views import page_layout
from console.queries.filter_choices import account_names
from console.queries.names import account_ids


class ActionAdmin(ReadOnlyAdmin):
    """Serves the addresses in `get_pages`, in place of Django's add, change and delete views.

    Its list refreshes itself, and its forms are sent without leaving the page.
    """

    list_url_name = ""  # The page that the sidebar links to.
    change_list_template = "console/parts/change_list.html"
    list_display_links = None
    main_column = ""  # The column that takes the spare width. By default, the first.
    list_polled = False  # Whether the list changes without any console event.

    def get_urls(self) -> list[Any]:
        return []

    def list_url(self) -> str:
        return reverse(f"admin:{self.list_url_name}")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if "page" in request.GET:  # As the console's other pages name it. Django's name is `p`.
            query = vars(request)["GET"] = request.GET.copy()
            query.setdefault("p", query.pop("page")[-1])
        return super().changelist_view(request, {**page_layout(request), **(extra_context or {})})

    def bound_fieldsets(self, request: HttpRequest, form: Form) -> list[tuple[Any, Any, list[BoundField]]]:
        """Return each fieldset's title, its options, and those of its fields that this form has."""
        return [
            (title, options, [form[name] for name in options["fields"] if name in form.fields])
            for title, options in self.get_fieldsets(request)
        ]


@dataclass(frozen=True)
class RowButton:
    """A column's value that is drawn as a button, which posts to `button_url`."""

    label: Any
    button_url: str
    question: Any = ""  # Asked first, if given.


class UserFilter(admin.SimpleListFilter):
    """Filters by a user's name. It is typed, with suggestions, because there may be thousands."""

    title = _("User")
    parameter_name = "user"
    template = "console/parts/user_filter.html"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[Any]:
        return []

    def suggestions(self) -> list[str]:
        return account_names()

    def has_output(self) -> bool:
        return True  # Django would skip a filter that has no choices.

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(user__in=account_ids(name)) if (name := self.value()) else queryset
