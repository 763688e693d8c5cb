from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from console.admin.views import FormResult, current_user, form_handler, paginate, render_page
from console.memory.actions import delete_memory, memories_for
from console.policy.values import sanitize_text


def memories(request: HttpRequest) -> HttpResponse:
    rows = memories_for(request.user).select_related("user", "agent").defer("vector")
    if name := sanitize_text(request.GET.get("user", "")):
        rows = rows.filter(user__username=name)
    return render_page(
        request, "console/memory/memories.html", _("Memories"), memories=paginate(request, rows)
    )


@form_handler
def delete(request: HttpRequest, memory_id: int) -> FormResult:
    delete_memory(memory_id, actor=current_user(request))
    return FormResult(_("The memory is deleted."))
