import pytest

from tests.runtime.scene import Scene, class_tools


@pytest.fixture
def scene(embedded, model):
    """The rules of the gates do not depend on the database, so most tests run in one mode."""
    return Scene(class_tools(embedded), model)


@pytest.fixture
def either(stack, model):
    return Scene(class_tools(stack), model)
