import subprocess
from contextlib import ExitStack

import redis

from testbed.daemon import Daemon, free_port, until


class Redis(Daemon):
    def __init__(self, folder, *options):
        super().__init__(folder)
        self._options, self.url = options, f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, retry=None, socket_timeout=None, protocol=2)

    def __exit__(self, *_):
        self.client.close()
        self.kill()

    def command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", "", *self._options]

    def is_ready(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def is_master(self):
        return self.client.info("replication")["role"] == "master"


class Cluster(ExitStack):
    """Three masters with a replica each."""

    def __init__(self, folder):
        super().__init__()
        options = ["--cluster-enabled", "yes", "--cluster-node-timeout", 2000, "--repl-diskless-sync-delay", 0]
        options += ["--cluster-replica-validity-factor", 0, "--repl-ping-replica-period", 1]
        self.nodes = [Redis(folder / str(i), *options, "--cluster-port", free_port()) for i in range(6)]
        self.url = self.nodes[0].url

    def __enter__(self):
        with ExitStack() as started:
            addresses = [f"127.0.0.1:{started.enter_context(node).port}" for node in self.nodes]
            create = ["redis-cli", "--cluster", "create", *addresses, "--cluster-replicas", "1", "--cluster-yes"]
            subprocess.run(create, check=True, capture_output=True)
            self.wait_until_whole()
            self.push(started.pop_all())
        return self

    def masters(self):
        return [node for node in self.nodes if node.is_master()]

    def wait_until_whole(self):
        def is_whole(node):
            is_linked = node.client.info("replication").get("master_link_status", "up") == "up"
            return is_linked and node.client.cluster("info")["cluster_state"] == "ok"

        until(lambda: all(map(is_whole, self.nodes)) and len(self.masters()) == 3)
