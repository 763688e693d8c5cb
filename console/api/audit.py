"""The audit log, as a list and as a CSV file."""

import json
from collections.abc import Iterator
from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.views import APIView

from console.actions.exports import record_export
from console.api.authentication import actor
from console.api.downloads import CSV, download, found_batches
from console.api.filters import AuditFilter
from console.api.pagination import ByScan
from console.db import clock
from console.formats.spreadsheets import BYTE_ORDER_MARK, as_csv
from console.models import AuditEntry
from console.policy.redaction import Redactor
from console.queries.audit_search import search_audit_log
from console.queries.redaction import redactor

BATCH_SIZE = 500
COLUMNS = ("id", "at", "actor", "action", "subject_type", "subject_id", "subject", "data")


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    data = serializers.DictField(source="details")  # type: ignore[assignment]

    class Meta:
        model = AuditEntry
        fields = read_only_fields = COLUMNS


@extend_schema_view(get=extend_schema(summary="Search the audit log, newest first", parameters=[AuditFilter]))
class Entries(ListAPIView[AuditEntry]):
    queryset = AuditEntry.objects.none()  # Tells the schema the model.
    serializer_class = AuditEntrySerializer
    pagination_class = ByScan

    def get_queryset(self) -> Any:
        return search_audit_log(actor(self.request), **AuditFilter.read(self.request.query_params))

    def paginate_queryset(self, queryset: Any) -> Any:
        for entry in (page := super().paginate_queryset(queryset) or []):
            entry.shorten()
            if AuditEntry.ERASABLE in entry.data and hasattr(entry, "content"):
                entry.content.shorten()
        return page


class Export(APIView):
    @extend_schema(
        summary="Download the audit log, redacted",
        parameters=[AuditFilter],
        responses={(200, CSV): OpenApiResponse(str, "Every entry that matches, newest first.")},
    )
    def get(self, request: Request) -> HttpResponseBase:
        filters, redact = AuditFilter.read(request.query_params), redactor()
        found = search_audit_log(actor(request), **filters)
        record_export("audit", "csv", filters, actor=actor(request))
        batches = found_batches(found, AuditEntry.objects.select_related("content"), BATCH_SIZE)
        name = f"audit-log-{clock.now():%Y-%m-%d}.csv"
        return download(request, name, CSV, _csv_chunks(batches, redact), redact)


def _csv_chunks(batches: Iterator[list[AuditEntry]], redact: Redactor) -> Iterator[bytes]:
    yield (BYTE_ORDER_MARK + as_csv([COLUMNS])).encode()
    for entries in batches:
        for entry in entries:
            entry.subject, entry.data = (
                redact.text(entry.subject),
                json.dumps(entry.details, ensure_ascii=False),
            )
        yield as_csv([getattr(entry, name) for name in COLUMNS] for entry in entries).encode()
