"""Hosts in network namespaces, and a router between them and the servers that can drop their packets.

    host-1 ─┐
    host-2 ─┼─ router ── hub: PostgreSQL, Redis, the model, the service, the web process, and the run itself
    host-3 ─┘

Every link is a veth pair, and none leads to the machine's own namespace.
"""

import ctypes
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest

from tests.harness import program

HUB = "10.0.0.2"
_CLONE_NEWNET = 0x40000000


@dataclass(frozen=True)
class Host:
    name: str
    address: str


def _enter(namespace_file):
    """Python has `os.setns` only from 3.12."""
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


class Network:
    """Inside its block this thread is in the hub, and so is every thread and process that it starts."""

    def __init__(self, hosts):
        self.ip = program("ip", install="iproute2", folders=["/usr/sbin"])
        if os.geteuid() != 0:
            pytest.skip("Only root can make network namespaces.")
        self.hosts = [Host(f"host-{number}", f"10.0.{number}.2") for number in range(1, hosts + 1)]
        self.prefix = f"agentops-{secrets.token_hex(4)}-"

    def __enter__(self):
        with ExitStack() as undo:
            for name in ("router", "hub", *(host.name for host in self.hosts)):
                self._add_namespace(name, undo)
            self._run("router", "sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
            for host in (Host("hub", HUB), *self.hosts):
                self._connect(host)
            undo.callback(_enter, undo.enter_context(open("/proc/thread-self/ns/net")))
            with open(f"/run/netns/{self.prefix}hub") as hub:
                _enter(hub)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *error):
        self._undo.close()

    def command_on(self, host):
        """Goes before a command, which then runs on the host, under its name. The process id stays the same."""
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host.name]
        return [*self._inside(host.name), *named]

    @contextmanager
    def dropping(self, host, ports, *, only_replies=False):
        """Drop the packets between the host and these ports of the hub.

        The router does it, since a kernel that drops its own packets tells their sender.
        """
        rules = [f"to {host.address} sport {port}" for port in ports]
        rules += [f"from {host.address} dport {port}" for port in ports if not only_replies]
        self._configure("router", *(f"rule add {rule} blackhole" for rule in rules))
        try:
            yield
        finally:
            self._configure("router", *(f"rule del {rule} blackhole" for rule in rules))

    def has_undelivered(self, host, port):
        """Whether the host's kernel still tries to connect to that port, or to send it something."""
        return any(int(unsent) for _, _, unsent, _, _ in self._sockets(host, port))

    def ports_connected_to(self, host, port):
        return {int(own.rpartition(":")[2]) for _, _, _, own, _ in self._sockets(host, port)}

    def _sockets(self, host, port):
        listed = self._run(host.name, "ss", "--no-header", "--tcp", "--numeric", f"dport = :{port}")
        return [line.split() for line in listed.splitlines()]

    def _add_namespace(self, name, undo):
        made = subprocess.run([self.ip, "netns", "add", self.prefix + name], capture_output=True, text=True)
        if "not permitted" in made.stderr or "Permission denied" in made.stderr:
            pytest.skip(f"Root may not make network namespaces here: {made.stderr.strip()}")
        assert made.returncode == 0, made.stderr
        undo.callback(subprocess.run, [self.ip, "netns", "delete", self.prefix + name], check=True)

    def _connect(self, host):
        gateway = f"{host.address.rpartition('.')[0]}.1"
        self._configure(
            "router",
            f"link add name to-{host.name} type veth peer name eth0 netns {self.prefix}{host.name}",
            f"address add {gateway}/24 dev to-{host.name}",
            f"link set dev to-{host.name} up",
        )
        self._configure(
            host.name,
            "link set dev lo up",
            f"address add {host.address}/24 dev eth0",
            "link set dev eth0 up",
            f"route add 10.0.0.0/16 via {gateway}",
        )

    def _configure(self, name, *commands):
        self._run(name, self.ip, "-batch", "-", input="\n".join(commands))

    def _inside(self, name):
        return [self.ip, "netns", "exec", self.prefix + name]

    def _run(self, name, *command, input=None):
        done = subprocess.run([*self._inside(name), *command], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout
