from tests.pages.conftest import agent, make_card, make_task  # noqa: F401
