from django.urls import path

from console.autonomy.api import grants, rules

urlpatterns = [
    path("grants/", grants.Grants.as_view()),
    path("grants/<int:id>/revoke/", grants.Revoke.as_view()),
    path("tools/proposals/", rules.Proposals.as_view()),
    path("tools/export/", rules.Export.as_view(), name="rules_export"),
]
