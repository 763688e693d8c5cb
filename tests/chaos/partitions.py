"""Partitions. Workers meet only in PostgreSQL and Redis, so a host that loses those has lost the other hosts.

Each fault takes the next host, and heals it. Before its next turn, that host must have acted for a new task.
"""

import itertools
import time
from contextlib import ExitStack, contextmanager

from tests.chaos.faults import Faults
from tests.chaos.journal import ACTIONS, task_number
from tests.chaos.network import HUB
from tests.harness import wait_for

PARTITIONS = (
    *("cut_in_action", "cut_in_model_call", "cut_while_kept", "cut_briefly", "cut_from_redis"),
    *("heal_beside_successor", "switch_off_while_cut", "drop_replies", "cut_from_everything"),
)
_MAX_HELD = 3  # Calls at a time, so that the rest of the load goes on.
_KEPT = """
    SELECT id::text FROM console_task WHERE kept AND status = 'waiting' AND lease_until IS NULL AND worker LIKE %s
"""


def open_to_hosts(postgres, redis):
    """Call it in the hub, before they start."""
    postgres.process.command.append(f"--listen_addresses=127.0.0.1,{HUB}")
    with (postgres.folder / "data" / "pg_hba.conf").open("a") as rules:
        rules.write("host all all 10.0.0.0/16 trust\n")
    redis.process.command += ["--bind", "127.0.0.1", HUB, "--protected-mode", "no"]


def move_to_hosts(stack, network):
    """Call it before the workers start."""
    urls = [f"{name}={stack.env[name].replace('127.0.0.1', HUB)}" for name in ("DATABASE_URL", "REDIS_URL")]
    for worker, host in zip(stack.workers, network.hosts, strict=True):
        own = [*urls, f"AGENTOPS_HOME={stack.folder / host.name}", "no_proxy=*"]
        worker.command[:0] = [*network.command_on(host), "env", *own]


class Partitions(Faults):
    def __init__(self, *others, network, model, service):
        super().__init__(*others)
        self.network, self.service = network, service
        self.stores = [self.stack.postgres.port, self.stack.redis.port]
        self.outside = [model.server_port, service.server_port]
        self._turns = itertools.cycle(zip(network.hosts, self.stack.workers, strict=True))
        self._healed = {}  # By host, when it was healed and the first task submitted after that.

    def strike(self, kind):
        self.host, self.worker = next(self._turns)
        self._wait_for_rejoin(self.host)
        super().strike(kind)

    def finish(self):
        for host in self.network.hosts:
            self._wait_for_rejoin(host)
        wait_for(self._all_hear_wake_ups, what="every host to consume from Redis")
        wait_for(lambda: not self._abandoned_connections(), what="PostgreSQL to end abandoned connections")

    def cut_in_action(self):
        """The effect lands after the takeover, and the host cannot record it."""
        with ExitStack() as cut:
            with self._in_action() as keys:
                cut.enter_context(self._cut(self.stores))
                self._wait_for_takeover()
                wait_for(lambda: set(keys) & self.operator.keys_in_doubt(), what="an action to be in doubt")
            wait_for(lambda: not set(keys) & self.operator.keys_in_doubt(), what="a person to look into it")

    def cut_in_model_call(self):
        """The model tells the host to act, at a time when its lease is still good."""
        with ExitStack() as cut:
            with self._in_model_call():
                cut.enter_context(self._cut(self.stores))
            self._wait_for_takeover()

    def cut_while_kept(self):
        """Another host performs the approved action, while this one still has the graph that waits for it."""
        with ExitStack() as cut:
            with self._keeping_a_run() as key:
                cut.enter_context(self._cut(self.stores))
            wait_for(lambda: self.operator.journal.happened(key), what="another host to perform the action")
            self._wait_for_takeover()

    def cut_briefly(self):
        """For a third of a lease, in which an action ends and an approval is granted."""
        with ExitStack() as cut:
            with self._in_action(), self._keeping_a_run() as key:
                cut.enter_context(self._cut(self.stores))
            time.sleep(self.lease / 3)
        wait_for(lambda: self.operator.journal.happened(key), what="the approved action")

    def cut_from_redis(self):
        """For longer than a lease. The host must go on taking work."""
        with self._cut([self.stack.redis.port]):
            time.sleep(self.lease)
            self._wait_for_new_work(self.host, self._next_task())

    def heal_beside_successor(self):
        """The worst case: two hosts run the same tasks, and the model gives each of them actions to take.

        The old host gets some answers as it is healed, and the rest when it has its connections back.
        """
        with ExitStack() as when_back:
            late = when_back.enter_context(self._in_model_call())
            with ExitStack() as cut, self._in_model_call() as early:
                cut.enter_context(self._cut(self.stores))
                successors = self.script.holds.holding(lambda _, key: key in late | early)
                asked_again = when_back.enter_context(successors)
                self._wait_for_takeover()
                wait_for(lambda: asked_again, what="a successor to ask the model")
                for key, amount in (late | early).items():
                    self.operator.journal.write("stale", key, amount=amount)
                cut.close()
            wait_for(self._is_alive, what="the host's heartbeat")

    def switch_off_while_cut(self):
        """The host cannot hear of L1, and the model then tells it to act. It is healed while L1 is in force."""
        with ExitStack() as cut:
            with self._in_model_call():
                cut.enter_context(self._cut(self.stores))
                self.operator.set_level("L1")
                self.recoveries["a cut, until L1 was set"].append(time.monotonic() - self._cut_at)
            self._wait_for_takeover()
        wait_for(self._is_alive, what="the host's heartbeat")
        wait_for(lambda: not self._held_by("%"), what="every run to stop")
        self.operator.set_level("L3")
        self.operator.hand_back()

    def drop_replies(self):
        """The host's statements arrive, and it never learns what became of them."""
        with ExitStack() as cut:
            with self._in_action(), self._in_model_call():
                cut.enter_context(self._cut(self.stores, only_replies=True))
            self._wait_for_takeover()

    def cut_from_everything(self):
        """A request that TCP still retries takes effect after the healing, so until then nobody can rule it out."""
        with self._leaving_doubts():
            with ExitStack() as cut:
                with self._in_action():
                    cut.enter_context(self._cut(self.stores + self.outside))
                self._wait_for_takeover()
            wait_for(lambda: not self.network.has_undelivered(self.host, self.service.server_port))

    @contextmanager
    def _cut(self, ports, **options):
        with self.network.dropping(self.host, ports, **options):
            self._cut_at, self._held = time.monotonic(), self._held_by(self.worker.pid)
            yield
        self._healed[self.host] = time.monotonic(), self._next_task()

    @contextmanager
    def _leaving_doubts(self):
        with ExitStack() as afterwards:
            if self.operator.all_awake.is_set():
                afterwards.callback(self.operator.all_awake.set)
            self.operator.all_awake.clear()
            yield

    @contextmanager
    def _in_action(self):
        """The service has the host's requests, and performs them when the block ends."""
        with self._leaving_doubts(), self.service.holds.holding(self._is_from_host, _MAX_HELD) as keys:
            wait_for(lambda: keys, what=f"{self.host.name} to be in an action")
            yield keys

    @contextmanager
    def _in_model_call(self):
        """The model answers the host when the block ends, each time with calls of tools."""
        with self.script.holds.holding(self._is_from_host, _MAX_HELD) as keys:
            wait_for(lambda: len(keys) >= _MAX_HELD, what=f"{self.host.name} to be in model calls")
            yield keys

    @contextmanager
    def _keeping_a_run(self):
        """Yields the key of an action that the host waits to perform. It is approved when the block ends."""

        def key():
            kept = {task for (task,) in self.stack.query(_KEPT, [f"{self.host.name}:%"])}
            return next(self.operator.keys_to_approve(kept), None)

        self.operator.at_desk.clear()
        yield wait_for(key, what=f"{self.host.name} to keep a waiting run")
        self.operator.at_desk.set()

    def _is_from_host(self, address, key):
        return address == self.host.address

    def _is_alive(self):
        recent = (
            "SELECT 1 FROM console_worker WHERE name LIKE %s AND heartbeat_at > now() - %s * interval '1 s'"
        )
        return self.stack.query(recent, [f"{self.host.name}:%", self.lease])

    def _all_hear_wake_ups(self):
        with self.stack.redis.client() as redis:
            clients = [
                each for each in redis.client_list() if each["cmd"] == "brpop" and int(each["idle"]) <= 2
            ]
        return {each["addr"].partition(":")[0] for each in clients} == {h.address for h in self.network.hosts}

    def _abandoned_connections(self):
        """Those that a host closed while it was cut off. Each still takes one of `max_connections`."""
        served = "SELECT client_port FROM pg_stat_activity WHERE client_addr = %s"
        return [
            (host.name, port)
            for host in self.network.hosts
            for port in {port for (port,) in self.stack.query(served, [host.address])}
            - self.network.ports_connected_to(host, self.stack.postgres.port)
        ]

    def _wait_for_takeover(self):
        wait_for(lambda: not self._stranded(self._held), what="a takeover")
        if self._held:
            self.recoveries["a cut"].append(time.monotonic() - self._cut_at)
        wait_for(lambda: not self._is_alive(), what="the host's heartbeat to be missed")

    def _wait_for_rejoin(self, host):
        if host in self._healed:
            healed_at, first_task = self._healed.pop(host)
            self.rejoins.append(self._wait_for_new_work(host, first_task)["at"] - healed_at)

    def _next_task(self):
        return len(self.requester.accepted) + 1  # The one before it may have been sent already.

    def _wait_for_new_work(self, host, first_task):
        def first_effect():
            effects = (line for line in self.operator.journal.lines() if line["name"] in ACTIONS)
            own = (line for line in effects if line["address"] == host.address)
            return next((line for line in own if task_number(line["key"]) >= first_task), None)

        return wait_for(first_effect, what=f"{host.name} to take work")
