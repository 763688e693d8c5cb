"""Requests to the console inside pytest's own process, and readers of its responses."""

import csv
import io
import json
import re

import pytest
from django.test import Client
from django.utils.html import strip_tags

from console.actions.accounts.tokens import issue_token
from console.queries.access import SYSTEM


class Caller:
    """Calls the API inside this process, with a user's token."""

    def __init__(self, user):
        self.token, self.text = issue_token(user, actor=SYSTEM)
        self.client = Client(headers={"Authorization": f"Bearer {self.text}"}, enforce_csrf_checks=True)

    def send(self, method, path, body=None, **headers):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        url = path if path.startswith("http") else f"/api/v1/{path}"
        return self.client.generic(method, url, data, "application/json", headers=headers)

    def get(self, path, **headers):
        return self.send("GET", path, **headers)

    def post(self, path, body=None, **headers):
        return self.send("POST", path, body, **headers)

    def put(self, path, body):
        return self.send("PUT", path, body)

    def results(self, path):
        return self.get(path).json()["results"]


@pytest.fixture
def api(operator):
    return Caller(operator)


def refusal(response, status=400):
    """The sentence of an answer that must have this status."""
    assert response.status_code == status, response.content
    return response.json()["detail"]


def csv_rows(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def page_text(response):
    return " ".join(strip_tags(re.sub("<", " <", response.text)).split())
