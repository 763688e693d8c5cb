"""Idempotency for forms that create something. static/console/forms.js gives each form a key."""

import hashlib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from console.actions import form_idempotency
from console.actions.form_idempotency import KEY_FIELD, AlreadySent
from console.admin.views import FormResult, current_user, form_handler
from console.models import SentForm


def idempotent_form_handler(view: Callable[..., FormResult]) -> Callable[..., HttpResponse]:
    """A `form_handler` that runs once per idempotency key, in one transaction: no network calls in `view`."""

    @form_handler
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> FormResult:
        try:
            with idempotency_guard(request) as form:
                result = view(request, **kwargs)
                form.go_to = result.go_to
        except AlreadySent as sent:
            if not sent.go_to:
                return FormResult(str(sent))
            messages.info(request, str(sent))
            return FormResult(go_to=sent.go_to)
        return result

    return wrapper


def idempotency_guard(request: HttpRequest) -> AbstractContextManager[SentForm]:
    if not (key := request.POST.get(KEY_FIELD)):
        return nullcontext(SentForm())
    fields = {name: texts for name, texts in request.POST.lists() if name != "csrfmiddlewaretoken"}
    digests = []
    for _name, uploads in request.FILES.lists():
        for file in uploads:
            digests.append(hashlib.sha256(b"".join(file.chunks())).hexdigest())
            file.seek(0)
    content = json.dumps([request.path, fields, digests], sort_keys=True)
    return form_idempotency.submit_once(key, content, actor=current_user(request))
