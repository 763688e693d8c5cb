"""Renders a changelist as a plain table, which a live refresh can redraw and whose cells can hold forms."""

from typing import Any

from django import template
from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.utils import lookup_field

register = template.Library()


@register.inclusion_tag("console/parts/results.html", takes_context=True)
def results(context: Any, cl: Any) -> dict[str, Any]:
    main = cl.model_admin.main_column or cl.list_display[0]
    columns = [
        {**header, "name": name, "main": name == main}
        for name, header in zip(cl.list_display, result_headers(cl), strict=True)
    ]
    rows = [
        (row, [(column, lookup_field(column["name"], row, cl.model_admin)[2]) for column in columns])
        for row in cl.result_list
    ]
    return {
        "cl": cl,
        "columns": columns,
        "rows": rows,
        "previous": cl.page_num > 1 and cl.get_query_string({"p": cl.page_num - 1}),
        "next": len(rows) == cl.list_per_page and cl.get_query_string({"p": cl.page_num + 1}),
        "csrf_token": context.get("csrf_token"),
    }
