"""The store's items: one's own or, for an admin, everyone's."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from console.admin.action_admin import ActionAdmin, RowButton, UserFilter
from console.admin.action_forms import ActionForm, JsonField, LinesField, TextField, number_input, textarea
from console.admin.base import time_column
from console.admin.navigation import PEOPLE_AND_DATA, Link
from console.admin.pages import Page
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.models import StoreItem
from console.policy.roles import Verb
from console.protocol.store import PutItem
from console.protocol.values import sanitize_text
from console.store.actions import delete_item, put_shared_item
from console.store.queries import find_item, items_for, narrow
from console.templatetags.console import as_json, excerpt, link, one_line, tone_badge


class SharedItemForm(ActionForm):
    namespace = LinesField(label=_("Namespace"), widget=textarea(2), help_text=_("One label on each line."))
    key = TextField(label=_("Key"), required=True, strip=True)
    value = JsonField(
        subject=_("Value"),
        label=_("Value"),
        widget=textarea(6, code=True, placeholder='{"text": "…"}'),
        help_text=_("A JSON object. It replaces the shared item of this namespace and key."),
    )
    ttl = forms.FloatField(
        label=_("Expires after"),
        required=False,
        min_value=0,
        widget=number_input("decimal"),
        help_text=_("Minutes since it was last saved or read. Left empty: never."),
    )

    def clean_value(self) -> dict[str, Any]:
        if not isinstance(value := self.cleaned_data["value"], dict):
            raise ValidationError(_("The value must be a JSON object."))
        return value


class AccountFilter(UserFilter):
    title = _("Account")
    parameter_name = "account"

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return narrow(queryset, **{self.parameter_name: sanitize_text(self.value() or "")})


class EndUserFilter(AccountFilter):
    title = _("End user")
    parameter_name = "end_user"

    def suggestions(self) -> list[str]:
        return []


class AreaFilter(AccountFilter):
    title = _("Area")
    parameter_name = "area"
    template = "console/store/area_filter.html"


@admin.register(StoreItem)
class StoreItemAdmin(ActionAdmin):
    view_roles = Verb.ENTER
    sidebar = Link(_("Store"), "database", PEOPLE_AND_DATA, 445)
    list_url_name = "store"
    empty_text = format_lazy(
        "{} {}",
        _("There are no items that you may see."),
        _("What a graph puts in LangGraph's store appears here, private to the user of its task."),
    )
    change_list_template = "console/store/items.html"
    list_display = ["item", "whose", "updated", "delete_button"]
    list_filter = [AreaFilter, EndUserFilter, AccountFilter]
    search_fields = ["path", "key", "text"]

    updated = time_column("updated_at", _("Changed"), "ago")

    def get_pages(self) -> list[Page]:
        return [
            Page("store/", self.changelist_view, "store", Verb.ENTER),
            Page("store/add/", self.edit, "add_store_item", Verb.CONFIGURE),
            Page("store/save/", form_handler(self.save), "save_store_item", Verb.CONFIGURE),
            Page("store/<int:item_id>/", self.detail, "store_item", Verb.ENTER),
            Page("store/<int:item_id>/delete/", form_handler(self.delete), "delete_store_item", Verb.ENTER),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[StoreItem]:
        return items_for(request.user).select_related("requester")

    def detail(self, request: HttpRequest, item_id: int) -> HttpResponse:
        item = find_item(self.get_queryset(request), item_id)
        value = item.masked_value
        # Saving a value whose secrets are masked would lose them.
        editable = item.is_shared and value == item.value
        shown = {
            "namespace": item.namespace,
            "key": item.key,
            "value": as_json(value),
            "ttl": item.ttl_minutes,
        }
        return render_page(
            request,
            "console/store/item.html",
            _("Store item"),
            item=item,
            value=value,
            whose=self.whose(item),
            question=_deletion_question(item),
            form=SharedItemForm(initial=shown) if editable else None,
        )

    def edit(self, request: HttpRequest) -> HttpResponse:
        return render_page(request, "console/store/item.html", _("Add a shared item"), form=SharedItemForm())

    def save(self, request: HttpRequest) -> FormResult:
        item = put_shared_item(
            PutItem(**SharedItemForm(request.POST).validated()), actor=current_user(request)
        )
        return FormResult(go_to=reverse("admin:store_item", args=[item.pk]))

    def delete(self, request: HttpRequest, item_id: int) -> FormResult:
        delete_item(item_id, actor=current_user(request))
        if "leave" in request.POST:
            return FormResult(go_to=self.list_url())
        return FormResult(_("The item is deleted."))

    @admin.display(description=_("Item"))
    def item(self, item: StoreItem) -> str:
        name = excerpt(" › ".join([*item.namespace, item.key]), 120)
        title = link(name, reverse("admin:store_item", args=[item.pk]))
        return format_html('{}<p class="subtle">{}</p>', title, one_line(item.masked_value))

    @admin.display(description=_("Whose"), ordering="owner")
    def whose(self, item: StoreItem) -> str:
        if item.is_shared:
            return tone_badge(_("Shared"), "plain")
        if item.end_user:
            name = _("End user %(user)s") % {"user": item.end_user}
            return link(excerpt(name, 60), reverse("admin:store", query={"end_user": item.end_user}))
        return link(item.account_name, reverse("admin:store", query={"account": item.account_name}))

    @admin.display(description="")
    def delete_button(self, item: StoreItem) -> RowButton:
        return RowButton(
            _("Delete"), reverse("admin:delete_store_item", args=[item.pk]), _deletion_question(item)
        )


def _deletion_question(item: StoreItem) -> Any:
    return _("Delete this item for all users?") if item.is_shared else _("Delete this item?")
