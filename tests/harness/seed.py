"""Run as a script: migrates, makes a user for each role, and prints their tokens as JSON."""

import gc
import json
import os
import sys

import django

if __name__ == "__main__":
    gc.set_threshold(100_000)  # As the console's own command does.
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentops.settings"
    django.setup()

    from django.contrib.auth.hashers import make_password
    from django.core.management import call_command
    from django.db import connection

    from console.actions.accounts.tokens import issue_token
    from console.actions.accounts.users import ensure_user
    from console.queries.access import SYSTEM

    call_command("migrate", verbosity=0)
    password, tokens = make_password(sys.argv[1]), {}
    for role in sys.argv[2:]:
        user = ensure_user(role, role, actor=SYSTEM)
        user.password = password
        user.save()
        tokens[role] = issue_token(user, actor=SYSTEM)[1]
    connection.close()
    print(json.dumps(tokens))
