import pytest

from tests.runner.graph_styles import STREAMED, UNSTREAMED


@pytest.fixture(params=[STREAMED[0], UNSTREAMED[1]])
def graph(request):
    return request.param
