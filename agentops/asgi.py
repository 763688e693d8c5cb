import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentops.settings")
django.setup(set_prefix=False)

import console.preload  # noqa: E402, F401
from console.live.routing import application  # noqa: E402

__all__ = ["application"]
