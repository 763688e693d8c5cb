"""Django settings, all derived from the environment (docs/reference/configuration.md)."""

from agentops.settings.api import *  # noqa: F403
from agentops.settings.base import *  # noqa: F403
from agentops.settings.pages import *  # noqa: F403
from agentops.settings.security import *  # noqa: F403
from agentops.settings.sso import *  # noqa: F403
