"""What a team's own Django app imports in its admin.py (docs/how-to/extend-the-console.md)."""

from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.team_admin import ModelAdmin
from console.admin.views import render_page

__all__ = ["Link", "ModelAdmin", "page", "render_page"]
