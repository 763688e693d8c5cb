"""Deletes expired sessions, which Django does not do by itself."""

from django.contrib.sessions.models import Session
from django.db.models.functions import Now

EXPIRED_SESSIONS = Session.objects.filter(expire_date__lt=Now())


def delete_expired_sessions() -> None:
    Session.objects.filter(pk__in=EXPIRED_SESSIONS.values("pk")[:1000]).delete()
