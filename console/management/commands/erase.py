import time
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandError, CommandParser

from console.actions.operations import erasure
from console.actions.operations.personal_data import PersonalData
from console.management.base import ConsoleCommand, require_migrated
from console.policy.task_settings import check_end_user
from console.protocol.values import sanitize_text
from console.queries.access import COMMAND_LINE
from console.queries.people import people
from console.queries.shortfalls import shortfalls_without

STALL_TIMEOUT_SECONDS = 10


class Command(ConsoleCommand):
    help = "Erase a user and their data, for good (docs/how-to/delete-data.md)."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", help="An account's name or, with --end-user, an end user's id.")
        parser.add_argument("--end-user", action="store_true", help="Erase the end user who has this id.")
        parser.add_argument("--yes", action="store_true", help="Erase. Without it, only say what would go.")

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        user = _find_person(options["user"], is_end_user=options["end_user"])
        data = PersonalData(user)
        self.stdout.write(", ".join(f"{what}: {count}" for what, count in data.counts().items()))
        if isinstance(user, User) and (shortfalls := shortfalls_without(user)):
            self.stdout.write(" ".join([f"Without {user}, too few people can approve.", *shortfalls]))
        if not options["yes"]:
            raise CommandError("Nothing was changed. To erase the user for good, add --yes.")
        erasure.request_erasure(user, actor=COMMAND_LINE)
        deleted, deadline = 0, time.monotonic() + STALL_TIMEOUT_SECONDS
        while pending := data.erasures.first():
            if pending.tasks > deleted:
                deleted, deadline = pending.tasks, time.monotonic() + STALL_TIMEOUT_SECONDS
            elif time.monotonic() > deadline:
                raise CommandError(f"Not finished; a worker goes on with it. {pending.waits_for}")
            erasure.advance_erasure(user)
            time.sleep(0.2 if pending.waits_for else 0.01)
        self.stdout.write(
            f"Erased {user}. Data shared with other users stays. The audit log keeps the name, and what was approved."
        )


def _find_person(name: str, *, is_end_user: bool) -> User | str:
    if is_end_user:
        check_end_user(name)
        return name
    name = User.normalize_username(sanitize_text(name))
    if (user := people().filter(username=name).first()) is None:
        raise CommandError(f"There is no user “{name}”. For an end user's id, add --end-user.")
    return user
