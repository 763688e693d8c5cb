from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from console.actions.accounts.tokens import DEFAULT_TOKEN_DAYS, MAX_TOKEN_DAYS, issue_token
from console.actions.accounts.users import ensure_user
from console.management.base import ConsoleCommand, require_migrated
from console.policy.roles import Role
from console.protocol.values import sanitize_text
from console.queries.access import COMMAND_LINE, roles_of


class Command(ConsoleCommand):
    help = "Print a new API token for a user, who is created if absent."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument(
            "--role",
            type=str.lower,
            choices=Role.values,
            help="Becomes the user's only role. Left out, an existing user keeps their roles.",
        )
        parser.add_argument("--name", default="", help="What the token is for, shown in lists.")
        parser.add_argument(
            "--days",
            type=int,
            default=DEFAULT_TOKEN_DAYS,
            help=f"How long it works: {DEFAULT_TOKEN_DAYS}, or up to {MAX_TOKEN_DAYS}.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        username, role = User.normalize_username(sanitize_text(options["user"])), options["role"]
        require_migrated()
        with transaction.atomic():
            user = User.objects.filter(username=username).first()
            before = roles_of(user) if user else frozenset()
            if role:
                user = ensure_user(username, role, actor=COMMAND_LINE)
            elif user is None or (user.is_active and not before):
                raise CommandError(f"“{username}” has no role yet. Give --role: {', '.join(Role.values)}.")
            _, text = issue_token(user, actor=COMMAND_LINE, name=options["name"], days=options["days"])
        if role and before - {role}:
            self.stderr.write(f"The role of {user} is now {role}; it was {' and '.join(sorted(before))}.")
        self.stdout.write(text)
