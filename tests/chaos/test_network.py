"""The partitions themselves: they are silent, hit only what they name, and leave nothing behind."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.chaos.network import HUB, Network

CONNECT = """
import socket, sys
try:
    socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=0.5)
    print(socket.gethostname(), "connected")
except OSError as error:
    print(socket.gethostname(), error)
"""


def connect(network, host, listener):
    command = [*network.command_on(host), sys.executable, "-c", CONNECT, *map(str, listener.getsockname())]
    return subprocess.check_output(command, text=True).strip()


@pytest.mark.parametrize("only_replies", [False, True])
def test_a_cut_is_silent_and_spares_other_hosts_and_ports(only_replies):
    with (
        Network(hosts=2) as network,
        socket.create_server((HUB, 0)) as database,
        socket.create_server((HUB, 0)) as service,
    ):
        cut, other = network.hosts
        with network.dropping(cut, [database.getsockname()[1]], only_replies=only_replies):
            assert connect(network, cut, database) == "host-1 timed out"
            assert connect(network, cut, service) == "host-1 connected"
            assert connect(network, other, database) == "host-2 connected"
        assert connect(network, cut, database) == "host-1 connected"


def test_a_failure_leaves_no_namespace_behind():
    def where():
        return os.readlink("/proc/thread-self/ns/net")

    def namespaces():
        return list(Path("/run/netns").glob(f"{network.prefix}*"))

    network = Network(hosts=1)
    before = where()
    with suppress(LookupError), network:
        assert (len(namespaces()), where() == before) == (3, False)
        raise LookupError
    assert (namespaces(), where()) == ([], before)
