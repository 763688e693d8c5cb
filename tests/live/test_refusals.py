import json
import uuid

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from console.policy import limits
from tests.harness.live_clients import console_socket, frames, new_viewers, open_socket, quiet_task, until


def refusal(stack, path, **options):
    with pytest.raises(InvalidStatus) as refused:
        open_socket(stack, path, **options).close()
    response = refused.value.response
    assert json.loads(response.body)["detail"]
    return response.status_code


def test_a_session_connects_only_from_the_consoles_own_origin(embedded):
    (person,) = new_viewers(embedded, 1)

    with open_socket(embedded, "console/", session=person.session, origin=embedded.url) as socket:
        assert next(frames(socket))["kind"] == "console"
    for origin in ("https://example.com", f"http://127.0.0.1:{embedded.port + 1}", "null", "http://["):
        assert refusal(embedded, "console/", session=person.session, origin=origin) == 403


def test_a_socket_needs_credentials_a_visible_task_and_a_valid_start(embedded):
    path, tokens = f"tasks/{quiet_task(embedded)['id']}/", embedded.tokens

    for route in (path, "console/"):
        assert refusal(embedded, route) == 403
        assert refusal(embedded, route, token="wrong") == refusal(embedded, route, session="x" * 32) == 403
    assert refusal(embedded, path, token=tokens["requester"]) == 404
    assert refusal(embedded, f"tasks/{uuid.uuid4()}/", token=tokens["viewer"]) == 404
    assert refusal(embedded, "other/", token=tokens["viewer"]) == 404
    for after in ("-1", "x", "%00", "9" * 30):
        assert refusal(embedded, f"{path}?after={after}", token=tokens["viewer"]) == 400


@pytest.mark.parametrize(
    ("sent", "code"),
    [(["x" * (limits.SOCKET_FRAME_BYTES + 1)], 1009), (["x"] * limits.SOCKET_FRAMES_PER_SECOND * 3, 4429)],
    ids=["size", "rate"],
)
def test_frames_past_a_limit_close_the_socket(embedded, sent, code):
    def talk(socket):
        for text in sent:
            socket.send(text)
        until(frames(socket, timeout=10), "never")

    with console_socket(embedded) as socket, pytest.raises(ConnectionClosed) as closed:
        talk(socket)

    assert closed.value.rcvd.code == code
