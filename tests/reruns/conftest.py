from tests.runtime.conftest import either, scene

__all__ = ["either", "scene"]
