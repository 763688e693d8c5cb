import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from console.models import ApiToken, AuditEntry
from console.queries.access import roles_of


def roles(name):
    return roles_of(User.objects.get(username=name))


def test_it_creates_the_user_and_prints_only_a_working_token(db, client, capsys):
    call_command("token", "ci", "--role", "Requester", "--name", "nightly")

    out, err = capsys.readouterr()
    (text,) = out.splitlines()
    assert err == ""
    tokens = client.get("/api/v1/tokens/", headers={"Authorization": f"Bearer {text}"}).json()["results"]
    assert [(token["user"], token["name"]) for token in tokens] == [("ci", "nightly")]
    assert roles("ci") == {"requester"}
    assert not User.objects.get().has_usable_password()
    assert AuditEntry.objects.get(action="token.issued").actor == "(command line)"


def test_without_a_role_an_existing_user_keeps_their_role_and_password(operator):
    call_command("token", "operator")

    assert roles("operator") == {"operator"}
    assert User.objects.get().password == operator.password
    assert operator.api_tokens.count() == 1


def test_a_viewers_token_is_never_a_superusers(db, capsys):
    User.objects.create_superuser("root")

    call_command("token", "root", "--role", "viewer")

    assert roles("root") == {"viewer"}
    assert "now viewer; it was admin" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["ci"], "Give --role"),
        (["ci", "--role", "boss"], "invalid choice"),
        (["(system)", "--role", "admin"], "cannot be a user name"),
        (["", "--role", "admin"], "cannot be a user name"),
        (["ci", "--role", "admin", "--name", "x" * 101], "at most 100"),
        (["gone", "--role", "admin"], "deactivated"),
    ],
)
def test_bad_arguments_name_the_cause_and_change_nothing(db, args, cause):
    gone = User.objects.create(username="gone", is_active=False)

    with pytest.raises(CommandError, match=cause):
        call_command("token", *args)

    assert list(User.objects.all()) == [gone]
    assert not gone.groups.exists()
    assert not ApiToken.objects.exists()
