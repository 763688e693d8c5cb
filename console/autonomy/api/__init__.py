from django.urls import path

from console.autonomy.api import grants

urlpatterns = [
    path("grants/", grants.Grants.as_view()),
    path("grants/<int:id>/revoke/", grants.Revoke.as_view()),
]
