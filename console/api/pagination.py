"""Lists are `{results, next}`. Nothing is counted, so a page costs the same however many rows there are."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import DataError
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from console.api.inputs import After, Input
from console.errors import Invalid
from console.queries.events import next_batch


class Limit(Input):
    limit = serializers.IntegerField(min_value=1, max_value=1000, required=False, help_text="Rows per page.")


class NewestFirst(CursorPagination):
    ordering = "-id"
    page_size: int = 100

    def get_page_size(self, request: Request) -> int:
        return Limit.read(request.query_params).get("limit", self.page_size)

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (NotFound, ValidationError, ValueError, OverflowError, DataError) as error:
            # DRF decodes a cursor but passes its position to the database unchecked.
            raise Invalid("This cursor is not from a `next` link of this list.", field="cursor") from error

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": ["string", "null"], "format": "uri"}}
        return {"type": "object", "required": list(properties), "properties": properties}


class OldestFirst(NewestFirst):
    ordering = "id"


class ByScan(NewestFirst):
    """Paginates a `Scan` instead of a queryset."""

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        self.scan_page = queryset.page(request.query_params.get("cursor", ""), self.get_page_size(request))
        self.url = request.build_absolute_uri()
        return self.scan_page.rows

    def get_next_link(self) -> str | None:
        return self.scan_page.next and replace_query_param(self.url, "cursor", self.scan_page.next)

    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        if self.scan_page.searched_to:
            response.data["searched_to"] = serializers.DateTimeField().to_representation(
                self.scan_page.searched_to
            )
        return response

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page_schema = super().get_paginated_response_schema(schema)
        description = (
            "If present, the search stopped at this time before filling the page. `next` continues it."
        )
        page_schema["properties"]["searched_to"] = {
            "type": "string",
            "format": "date-time",
            "description": description,
        }
        return page_schema


class ByName(NewestFirst):
    ordering = "name"


class BySeq(NewestFirst):
    """An event's `seq` is its cursor."""

    page_size = 500

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        size, after = self.get_page_size(request), After.read(request.query_params)["after"]
        events, has_more = next_batch(queryset.filter(seq__gt=after), size)
        self.next_link = None
        if has_more:
            self.next_link = replace_query_param(request.build_absolute_uri(), "after", events[-1].seq)
        for event in events:
            event.shorten()
        return events

    def get_next_link(self) -> str | None:
        return self.next_link

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return []
