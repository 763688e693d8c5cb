"""The script that a worker runs with a project's Python. Its standard input is the socket to the worker."""

import importlib
import os
import sys
import types

PACKAGE = "agentops_console"  # Not `console`, which a project may use for a module of its own.

if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("The project's Python is " + sys.version.split()[0] + ". The console needs 3.11 or later.")
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    package = sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    package.__path__ = [os.path.dirname(here)]
    if problem := importlib.import_module(PACKAGE + ".runner.versions").unsupported():
        sys.exit(problem)
    importlib.import_module(PACKAGE + ".runner.privacy").hide_this_process()
    importlib.import_module(PACKAGE + ".runner.reaper").fork_runner()  # While this process is still small.
    importlib.import_module(PACKAGE + ".runner.process").main(sys.argv[1])
