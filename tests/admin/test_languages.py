import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.contrib import admin as django_admin
from django.contrib.admin.utils import flatten_fieldsets, label_for_field
from django.forms import Form
from django.utils import translation
from playwright.sync_api import expect

from console.admin.accounts.tokens import TokenForm
from console.admin.action_admin import ActionAdmin
from console.admin.agents.definitions import DefinitionForm
from console.admin.agents.mcp_servers import ServerForm
from console.admin.discovery import discover
from console.models import AuditEntry
from console.releases.admin.case_form import CaseForm
from console.releases.admin.case_sets import SetForm

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}


@pytest.mark.parametrize(
    ("accepted", "language"),
    [("zh-CN", "zh-hans"), ("zh-TW", "zh-hans"), ("en-GB,zh;q=0.5", "en"), ("de", "en")],
)
def test_pages_follow_the_browser(client, db, accepted, language):
    assert (
        f'<html lang="{language}"' in client.get("/admin/login/", headers={"Accept-Language": accepted}).text
    )


def test_a_refusal_is_translated_on_a_page_and_not_in_the_api(client, viewer):
    client.force_login(viewer)
    change = {"level": "L1", "reason": "Drill"}
    on_a_page = client.post("/admin/level/", change, headers=CHINESE)
    assert on_a_page.json()["error"] == "你不能修改级别：这需要操作员或管理员角色。"
    in_the_api = client.put("/api/v1/level/", change, content_type="application/json", headers=CHINESE)
    assert (
        in_the_api.json()["detail"] == "You may not change the level: that needs the role operator or admin."
    )


def test_the_record_stays_in_english(client, admin):
    client.force_login(admin)
    client.post("/admin/console/quota/add/", {"submissions_per_minute": 5}, headers=CHINESE)
    assert AuditEntry.objects.get(action="quota.added").subject == "Quota of everyone"


def test_no_form_or_list_of_a_model_has_an_unmarked_label_help_text_or_choice(rf, admin):
    discover()
    request = rf.get("/")
    request.user = admin
    action_forms = {
        "ApiToken": TokenForm,
        "McpServer": ServerForm,
        "Version": DefinitionForm,
        "Case": CaseForm,
        "CaseSet": SetForm,
    }

    def texts():
        for model, pages in django_admin.site._registry.items():
            yield str(model._meta.verbose_name)
            if isinstance(pages, ActionAdmin):
                form = action_forms.get(model.__name__, Form)
                shown = {*(flatten_fieldsets(pages.fieldsets or ()) or form.base_fields), *pages.list_display}
            else:
                form = pages.get_form(request)
                shown = {*flatten_fieldsets(pages.get_fieldsets(request)), *pages.list_display}
            for name in sorted(shown - {"__str__"}):
                if field := form.base_fields.get(name):
                    yield from (str(field.label), str(field.help_text))
                else:
                    yield str(label_for_field(name, model, pages))
            for column in model._meta.fields:
                if column.name in shown:
                    yield from (str(label) for _value, label in column.choices or ())

    with translation.override("zh-hans"):
        in_english = {text for text in texts() if text and not re.search("[一-鿿]", text)}
    assert in_english == {"Token", "Webhook"}


def test_in_chromium_the_switch_is_remembered_and_times_are_in_the_viewers_zone(embedded, sign_in):
    at = embedded.api().put("level/", json={"level": "L2", "reason": "Drill"}).json()["at"]
    page = sign_in(embedded, "operator", locale="en-US", timezone_id="Asia/Shanghai")
    page.goto("/admin/console/levelchange/?o=-1")
    page.get_by_role("button", name="简体中文").click()

    expect(page.locator("h1")).to_have_text("级别历史")
    assert page.url.endswith("/levelchange/?o=-1")
    there = datetime.fromisoformat(at).astimezone(ZoneInfo("Asia/Shanghai"))
    expect(page.locator("#result_list time").first).to_have_text(
        f"{there.year}年{there.month}月{there.day}日 {there:%H:%M:%S}"
    )
    page.context.clear_cookies(name="sessionid")
    page.reload()
    page.get_by_role("button", name="English").click()
    expect(page.get_by_role("button", name="Log in")).to_be_visible()
