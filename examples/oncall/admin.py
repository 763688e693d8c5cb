from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from agentops.admin import Link, ModelAdmin, page, render_page

from .models import Shift


@page(
    "on-call/",
    name="on_call",
    roles=["viewer", "requester", "operator"],
    sidebar=Link("Who is on call", icon="call", section="On call"),
)
def on_call(request: HttpRequest) -> HttpResponse:
    today = timezone.localdate()
    shifts = Shift.objects.filter(first_day__lte=today, last_day__gte=today).select_related("person")
    return render_page(request, "oncall/today.html", "Who is on call", shifts=shifts)


@admin.register(Shift)
class ShiftAdmin(ModelAdmin):
    view_roles = ["viewer"]
    change_roles = ["operator"]
    sidebar = Link("Shifts", icon="calendar_month", section="On call")

    list_display = ["person", "first_day", "last_day", "phone"]
    search_fields = ["person__username"]
