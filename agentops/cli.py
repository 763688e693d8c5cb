import gc
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentops.settings")
    try:
        # Django would report a bad environment as an unknown command.
        __import__(os.environ["DJANGO_SETTINGS_MODULE"])
    except ImproperlyConfigured as error:
        sys.exit(f"Error: {error}")
    gc.set_threshold(100_000)  # Importing makes many objects, and next to no garbage.
    execute_from_command_line()
