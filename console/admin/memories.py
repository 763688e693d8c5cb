from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from console.actions.memories import forget, memories_for
from console.admin.views import Done, change, page, paged, user_of
from console.policy.values import storable


def memories(request: HttpRequest) -> HttpResponse:
    rows = memories_for(request.user).select_related("user", "agent").defer("vector")
    if name := storable(request.GET.get("user", "")):
        rows = rows.filter(user__username=name)
    return page(request, "memories", _("Memories"), memories=paged(request, rows))


@change
def delete(request: HttpRequest, memory_id: int) -> Done:
    forget(memory_id, actor=user_of(request))
    return Done(_("The memory is deleted."))
