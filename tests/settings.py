"""Settings for the tests that run inside pytest's own process. Real processes use agentops.settings."""

import atexit
import os
import shutil
import tempfile

for _name in list(os.environ):
    if _name.startswith(("AGENTOPS_", "OPENAI_")) or _name in ("DATABASE_URL", "REDIS_URL", "SECRET_KEY"):
        del os.environ[_name]
os.environ["AGENTOPS_HOME"] = tempfile.mkdtemp(prefix="agentops-test-")
atexit.register(shutil.rmtree, os.environ["AGENTOPS_HOME"], ignore_errors=True)

from agentops.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
