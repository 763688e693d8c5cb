from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.contrib import admin
from django.db.models import Field
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminSelectWidget

from console.actions.tasks.settings import columns_after_edit
from console.admin.forms import SettingsAdmin
from console.admin.navigation import AGENT_SETUP, Link
from console.admin.pages import Page
from console.admin.views import current_user, paginate, render_page
from console.models import Schedule
from console.policy.causes import stored_text
from console.policy.roles import Verb
from console.policy.task_settings import PARTS
from console.queries.people import is_person
from console.queries.schedule_runs import run_entries, runs_of
from console.schedules import cron
from console.templatetags.console import account_name, badge, excerpt, link, time_tag, tone_badge

_LATEST_RUNS = 5


def _describe(schedule: Schedule) -> str:
    return f"{cron.describe_cron(cron.parse_cron(schedule.cron))} ({schedule.time_zone})"


def _two_lines(first: str, second: str) -> str:
    return format_html('<span>{}<br><span class="subtle">{}</span></span>', first, second)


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
    list_display = ["title", "agent", "when", "last_time"]
    list_select_related = ["agent", "user", "last_task"]
    readonly_fields = ["upcoming_times", "client_thread"]
    change_form_outer_before_template = "console/schedules/latest_runs.html"

    def get_pages(self) -> list[Page]:
        return [Page("schedules/<int:schedule_id>/runs/", self.runs_view, "schedule_runs", Verb.OBSERVE)]

    def runs_view(self, request: HttpRequest, schedule_id: int) -> HttpResponse:
        schedule = get_object_or_404(Schedule, pk=schedule_id)
        entries = paginate(request, run_entries(schedule))
        return render_page(
            request,
            "console/schedules/runs.html",
            _("Runs of %(schedule)s") % {"schedule": schedule.title},
            schedule=schedule,
            row_page=entries,
            runs=runs_of(entries.rows, current_user(request)),
        )

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        if schedule := context["original"]:
            latest = list(run_entries(schedule)[:_LATEST_RUNS])
            context = context | {"runs": runs_of(latest, current_user(request))}
        return super().render_change_form(request, context, *args, **kwargs)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        level_note = _("Its tasks obey the level like any other. At L1 they go to the manual queue.")
        settings_note = _("Each setting is a JSON object. Leave [secret] as it is to keep that secret.")
        thread = ["client_thread"] if obj and obj.cron_id else ["same_thread"]
        return [
            (None, {"fields": ["name", "enabled"]}),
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

    @admin.display(description=_("Name"), ordering="name")
    def title(self, schedule: Schedule) -> str:
        owner = account_name(schedule.user)
        if schedule.end_user:
            end_user = _("End user %(user)s") % {"user": schedule.end_user}
            owner = f"{end_user} · {owner}" if is_person(schedule.user) else end_user
        return _two_lines(schedule.title, excerpt(owner, 80))

    @admin.display(description=_("When"), ordering="next_at")
    def when(self, schedule: Schedule) -> str:
        if schedule.next_at is None:
            return _two_lines(_describe(schedule), tone_badge(_("Off"), "plain"))
        next_time = format_html("{} {}", _("Next:"), time_tag(schedule.next_at))
        return _two_lines(_describe(schedule), next_time)

    @admin.display(description=_("Next times, as saved"))
    def upcoming_times(self, schedule: Schedule) -> str:
        saved = Schedule.objects.get(pk=schedule.pk)  # An invalid form leaves its input in `schedule`.
        zone = ZoneInfo(cron.parse_zone(saved.time_zone))
        times = (
            (date_format(at.astimezone(zone), "D Y-m-d H:i T"), time_tag(at, "ago"))
            for at in saved.next_times
        )
        lines = format_html_join("", '<p>{} <span class="subtle">({})</span></p>', times)
        return format_html("<p><b>{}</b></p>{}", _describe(saved), lines or tone_badge(_("Off"), "plain"))

    @admin.display(description=_("Last time"))
    def last_time(self, schedule: Schedule) -> str:
        if schedule.last_at is None:
            return "–"
        at, task = time_tag(schedule.last_at, "ago"), schedule.last_task
        links = link(_("All runs"), reverse("admin:schedule_runs", args=[schedule.pk]))
        if task:
            links = format_html("{} · {}", link(_("Last task"), reverse("admin:task", args=[task.pk])), links)
        if not schedule.last_problem:
            return _two_lines(format_html("{} {}", badge(task.status) if task else "", at), links)
        problem = excerpt(stored_text(schedule.last_cause, schedule.last_problem), 120)
        return _two_lines(format_html("{} {} · {}", tone_badge(_("No task"), "warn"), at, problem), links)

    @admin.display(description=_("Thread"))
    def client_thread(self, schedule: Schedule) -> str:
        return (schedule.client or {}).get("thread_id") or str(_("A new one each time"))
