from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.contrib import admin
from django.db.models import Field
from django.http import HttpRequest
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminSelectWidget

from console.actions.tasks.settings import columns_after_edit
from console.admin.forms import SettingsAdmin
from console.admin.navigation import AGENT_SETUP, Link
from console.models import Schedule
from console.policy.task_settings import PARTS
from console.schedules import cron
from console.templatetags.console import badge, time_tag, tone_badge


class ScheduleForm(forms.ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:  # `apply` may have stored it in another letter case.
            self.initial = {**self.initial, "time_zone": cron.parse_zone(self.instance.time_zone)}


@admin.register(Schedule)
class ScheduleAdmin(SettingsAdmin):
    sidebar = Link(_("Schedules"), "schedule", AGENT_SETUP, 150)
    form = ScheduleForm
    can_add = True
    empty_text = _("No schedules yet. Add one to start an agent's task at set times.")
    list_display = ["name", "agent", "when", "next_time", "last_time"]
    list_select_related = ["agent", "last_task"]
    readonly_fields = ["upcoming_times", "last_time", "client_thread"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        level_note = _("Its tasks obey the level like any other. At L1 they go to the manual queue.")
        settings_note = _("Each setting is a JSON object. Leave [secret] as it is to keep that secret.")
        thread = ["client_thread"] if obj and obj.cron_id else ["same_thread"]
        return [
            (None, {"fields": ["name", "enabled", *(["last_time"] if obj else [])]}),
            (_("When"), {"fields": ["cron", "time_zone", *(["upcoming_times"] if obj else [])]}),
            (_("Task"), {"fields": ["agent", "input", "user", *thread], "description": level_note}),
            (_("End user and settings"), {"fields": ["end_user", *PARTS], "description": settings_note}),
            (_("When it cannot run on time"), {"fields": ["skip_if_busy", "late_minutes"]}),
        ]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"user": request.user.pk, **super().get_changeform_initial_data(request)}

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "time_zone":
            kwargs["widget"] = UnfoldAdminSelectWidget(
                choices=[(zone, zone) for zone in cron.zones().values()]
            )
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name in ("input", *PARTS):
            field.widget.attrs["rows"] = 4 if db_field.name == "input" else 2
        return field

    def values_to_save(self, obj: Any, form: forms.ModelForm, change: bool) -> dict[str, Any]:
        values = super().values_to_save(obj, form, change)
        stored = Schedule.objects.get(pk=obj.pk) if change else Schedule()  # `obj` has the form's values.
        return values | columns_after_edit(stored, {part: values[part] for part in PARTS if part in values})

    @admin.display(description=_("When"))
    def when(self, schedule: Schedule) -> str:
        return f"{cron.describe_cron(cron.parse_cron(schedule.cron))} ({schedule.time_zone})"

    @admin.display(description=_("Next time"))
    def next_time(self, schedule: Schedule) -> str:
        return time_tag(schedule.next_at) if schedule.next_at else tone_badge(_("Off"), "plain")

    @admin.display(description=_("Next times, as saved"))
    def upcoming_times(self, schedule: Schedule) -> str:
        saved = Schedule.objects.get(pk=schedule.pk)  # An invalid form leaves its input in `schedule`.
        zone = ZoneInfo(cron.parse_zone(saved.time_zone))
        times = (
            (date_format(at.astimezone(zone), "D Y-m-d H:i T"), time_tag(at, "ago"))
            for at in saved.next_times
        )
        lines = format_html_join("", '<p>{} <span class="subtle">({})</span></p>', times)
        return format_html("<p><b>{}</b></p>{}", self.when(saved), lines or tone_badge(_("Off"), "plain"))

    @admin.display(description=_("Last time"))
    def last_time(self, schedule: Schedule) -> str:
        at, task = time_tag(schedule.last_at, "ago"), schedule.last_task
        if schedule.last_problem:
            return format_html(
                "<span>{} {} · {}</span>", tone_badge(_("No task"), "bad"), at, schedule.last_problem
            )
        if task is None:
            return at
        url = reverse("admin:task", args=[task.pk])
        return format_html('<span>{} <a class="link" href="{}">{}</a></span>', badge(task.status), url, at)

    @admin.display(description=_("Thread"))
    def client_thread(self, schedule: Schedule) -> str:
        return (schedule.client or {}).get("thread_id") or str(_("A new one each time"))
