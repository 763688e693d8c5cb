from django.contrib import admin
from django.http import HttpResponse
from django.urls import path

from agentops.admin import Link, ModelAdmin, page

from .models import OpenTask, Remark, Task, UrgentTask

admin.site.register(Remark)


@admin.register(UrgentTask)
class PlainAdmin(admin.ModelAdmin):
    def get_urls(self):
        report = self.admin_site.admin_view(lambda request: HttpResponse("A report"))
        return [path("report/", report), *super().get_urls()]


@admin.register(OpenTask)
class RolelessAdmin(ModelAdmin):
    sidebar = Link("Open tasks", section="Agent setup")


class RemarkInline(admin.TabularInline):
    model = Remark


@admin.register(Task)
class TaskAdmin(ModelAdmin):
    view_roles = ["viewer"]
    change_roles = ["operator"]
    inlines = [RemarkInline]
    actions = ["close"]

    def close(self, request, tasks):
        tasks.update(title="Closed")


@page("depot-keys/", name="depot_keys", sidebar=Link("Keys"))
def keys(request):
    return HttpResponse("The keys")
