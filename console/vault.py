"""Secrets at rest: `env:NAME` refers to the environment, and anything else is encrypted under SECRET_KEY."""

import base64
import os

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from console.protocol.secrets import register_secrets

_ENV_PREFIX = "env:"


class UnreadableSecret(Exception):
    """A secret cannot be read. The message says how to fix that."""


def _cipher(secret_key: str = "") -> Fernet:
    key = salted_hmac("agentops.vault", "", secret_key or settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def encrypt(secret: str) -> str:
    register_secrets(secret)
    return seal(secret)


def seal(text: str) -> str:
    """Encrypt without masking the text from now on. For what comes with each task, which has no bound."""
    return _cipher().encrypt(text.encode()).decode()


def decrypt(stored: str) -> str:
    try:
        return _cipher().decrypt(stored).decode()
    except InvalidToken:
        raise UnreadableSecret(
            "A stored key cannot be read, because SECRET_KEY has changed. Enter it again."
        ) from None


def keyed_digest(text: str) -> str:
    """Tells secrets apart, which their ciphertexts do not, and gives no way to guess one."""
    return salted_hmac("agentops.vault.digest", text, algorithm="sha256").hexdigest()


def reencrypt(stored: str, old_key: str) -> str | None:
    """Re-encrypt under the current SECRET_KEY. Return None if neither key decrypts it."""
    try:
        return MultiFernet([_cipher(), _cipher(old_key)]).rotate(stored).decode()
    except InvalidToken:
        return None


def env_reference(variable: str) -> str:
    """Only for `apply`. From a browser, it would let an administrator send any variable to any address."""
    return _ENV_PREFIX + variable


def referenced_variable(stored: str) -> str:
    return stored.removeprefix(_ENV_PREFIX)


def is_reference(stored: str) -> bool:
    return stored.startswith(_ENV_PREFIX)


def secret_fields(row: object) -> tuple[str, ...]:
    """Return the names of the row's fields that hold a secret."""
    return getattr(row, "SECRETS", ("api_key",))


def describe(stored: str) -> str:
    """Return as much as may be shown of a secret."""
    return stored if is_reference(stored) else "encrypted" if stored else ""


def reveal(stored: str) -> str:
    if is_reference(stored):
        variable = referenced_variable(stored)
        if not (secret := os.environ.get(variable, "")):
            raise UnreadableSecret(f"The variable {variable} is not set in this process.")
    else:
        secret = decrypt(stored)
    register_secrets(secret)
    return secret
