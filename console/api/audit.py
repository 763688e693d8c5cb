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

from console.api.authentication import actor
from console.api.downloads import download
from console.api.filters import AuditFilter
from console.api.pagination import ByScan
from console.db import clock
from console.formats.spreadsheets import BYTE_ORDER_MARK, as_csv
from console.models import AuditEntry
from console.policy.redaction import Redactor
from console.queries.keyset_pagination import Scan
from console.queries.redaction import redactor
from console.queries.search import search_audit_log

BATCH_SIZE = 500
COLUMNS = ("id", "at", "actor", "action", "subject_type", "subject_id", "subject", "data")
_CSV = "text/csv; charset=utf-8"


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    data = serializers.DictField(source="details")  # type: ignore[assignment]

    class Meta:
        model = AuditEntry
        fields = read_only_fields = COLUMNS


def _matching_entries(request: Request) -> Scan[AuditEntry]:
    return search_audit_log(actor(request), **AuditFilter.read(request.query_params))


@extend_schema_view(get=extend_schema(summary="Search the audit log, newest first", parameters=[AuditFilter]))
class Entries(ListAPIView[AuditEntry]):
    queryset = AuditEntry.objects.none()  # Tells the schema the model.
    serializer_class = AuditEntrySerializer
    pagination_class = ByScan

    def get_queryset(self) -> Any:
        return _matching_entries(self.request)


class Export(APIView):
    @extend_schema(
        summary="Download the audit log, redacted",
        parameters=[AuditFilter],
        responses={(200, _CSV): OpenApiResponse(str, "Every entry that matches, newest first.")},
    )
    def get(self, request: Request) -> HttpResponseBase:
        entries, redact = _matching_entries(request), redactor()
        return download(
            request, f"audit-log-{clock.now():%Y-%m-%d}.csv", _CSV, _csv_chunks(entries, redact), redact
        )


def _csv_chunks(entries: Scan[AuditEntry], redact: Redactor) -> Iterator[bytes]:
    yield (BYTE_ORDER_MARK + as_csv([COLUMNS])).encode()
    cursor: str | None = ""
    while cursor is not None:
        page = entries.page(cursor, BATCH_SIZE)
        for entry in page.rows:
            entry.subject, entry.data = (
                redact.text(entry.subject),
                json.dumps(entry.details, ensure_ascii=False),
            )
        yield as_csv([getattr(entry, name) for name in COLUMNS] for entry in page.rows).encode()
        cursor = page.next
