import atexit
import gc
import os
import sys
from argparse import ArgumentParser

# Django's own help would bury these among forty commands for developers.
USAGE = """\
usage: agentops COMMAND [OPTIONS]

  up               migrate, then run the web server and a worker in one process
  install          make a project's .venv from its own lock or requirements
  doctor           report on a project: versions, graphs, tools, variables
  reload           have the workers load the projects' code again
  migrate          create or update all tables
  serve            run the web server alone
  worker           run a worker alone
  apply            make the configuration match a YAML file
  token            print a new API token for a user
  createsuperuser  add an administrator
  changepassword   set a user's password
  eval             evaluate a version of an agent
  backup           write the whole database to a file
  restore          fill an unused database from a backup
  erase            erase a user and their data
  shop_mcp         serve the demo shop as an MCP server

`agentops help COMMAND` gives a command's options, and `agentops help --commands` lists Django's too."""


def _version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("agentops-console")
    except PackageNotFoundError:
        return "(not installed)"


def _apply_settings_options() -> None:
    """Django reads these two only when it runs the command, which is after the settings are loaded."""
    from django.core.management.base import handle_default_options

    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--settings", nargs="?")
    parser.add_argument("--pythonpath", nargs="?")
    handle_default_options(parser.parse_known_args(sys.argv[2:])[0])


def main() -> None:
    match sys.argv[1:]:
        case [] | ["help" | "--help" | "-h"]:
            print(USAGE)
        case ["version" | "--version"]:
            print(f"AgentOps Console {_version()}")
        case _:
            gc.set_threshold(300_000)  # Importing makes many objects, and almost no garbage.
            # Or the interpreter's last collections walk them all, which takes half a second.
            atexit.register(gc.freeze)
            _run_command()


def _run_command() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, load_command_class

    if sys.argv[1] == "install":
        # Loading the settings would make a data folder here, or refuse a project's own DATABASE_URL.
        return load_command_class("console", "install").run_from_argv(sys.argv)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentops.settings")
    _apply_settings_options()
    try:
        # Django would report a bad environment as an unknown command, and a clash of apps as a traceback.
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"Error: {error}")
    execute_from_command_line()
