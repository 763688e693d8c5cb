from django.conf import settings
from django.contrib import admin
from django.urls import include, path
from django.views.decorators.http import require_POST
from django.views.generic import RedirectView
from django.views.i18n import set_language

from console.admin import failures
from console.admin.discovery import discover
from console.api import health, metrics

handler400, handler404, handler500 = failures.bad_request, failures.not_found, failures.server_error

discover()

urlpatterns = [
    path("", RedirectView.as_view(url="/admin/")),
    path("admin/language/", require_POST(set_language), name="set_language"),
    path("admin/", admin.site.urls),
    path("api/v1/", include("console.api.urls")),
    path("langgraph/", include("console.server.api.urls")),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.Metrics.as_view()),
]
if settings.OIDC_NAME:
    urlpatterns.append(path("sso/", include("console.admin.accounts.sso")))
