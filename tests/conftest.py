import os
import threading
from contextlib import ExitStack

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")  # before Numba loads, and for every server that the tests start
for variable in [name for name in os.environ if name.startswith("TOPRUNG_")]:
    del os.environ[variable]

import pytest
from support import Server, Store, Studio

from testbed.kafka import Kafka
from testbed.postgres import Postgres, execute
from testbed.redis import Cluster, Redis

# Every back end. One shard of Redis, "redis", differs only inside the index, so the tests of that ask for it.
SETUPS = ["embedded", "postgres", "cluster"]
_SERVERS = {"postgres", "redis", "cluster", "kafka"}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are slow or need servers")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --all")
    config.addinivalue_line("markers", "servers: needs PostgreSQL, Redis or Kafka, and runs only with --all")
    config.addinivalue_line("markers", "setups(*names): the set-ups to run on, if not the usual ones")


def pytest_generate_tests(metafunc):
    if "setup" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("setups")
        names = marker.args if marker else SETUPS
        marked = [pytest.param(name, marks=[pytest.mark.servers] * (name != "embedded")) for name in names]
        metafunc.parametrize("setup", marked)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _SERVERS & set(item.fixturenames):
            item.add_marker(pytest.mark.servers)
        if not config.getoption("--all") and any(map(item.get_closest_marker, ["slow", "servers"])):
            item.add_marker(pytest.mark.skip(reason="runs with scripts/test --all"))


def pytest_terminal_summary(terminalreporter, config):
    if (skipped := terminalreporter.stats.get("skipped")) and not config.getoption("--all"):
        left_out = f"{len(skipped)} tests that are slow or need PostgreSQL, Redis or Kafka"
        terminalreporter.write_line(f"Left out {left_out}; scripts/test --all runs them.")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--all"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def postgres():
    with Postgres(max_connections=200, fsync="off", full_page_writes="off") as server:  # the machine stays up
        yield server


@pytest.fixture(scope="session")
def scratch_database(postgres):
    return postgres.new_database()


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as servers:
        yield servers


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


def new_services(request, setup, database=None):
    """The settings of a new, empty installation."""
    if setup == "embedded":
        return {}
    database = {"database": database or request.getfixturevalue("postgres").new_database()}
    if setup == "postgres":
        return database
    return database | {"redis": request.getfixturevalue(setup).url, "shards": {"redis": 1, "cluster": 5}[setup]}


@pytest.fixture
def services(request, setup):
    if setup == "embedded":
        return {}
    execute(database := request.getfixturevalue("scratch_database"), "DROP SCHEMA IF EXISTS toprung CASCADE")
    return new_services(request, setup, database)


@pytest.fixture
def store(tmp_path, services):
    """An engine on each set-up, with tiny inner sizes and a clock that the test sets."""
    with Store(tmp_path / "data", services) as store:
        yield store


@pytest.fixture
def t(store):
    return store.t


@pytest.fixture
def receiver():
    with Studio() as studio:
        threading.Thread(target=studio.serve_forever, args=[0.01]).start()
        yield studio
        studio.shutdown()


@pytest.fixture(scope="session")
def running_servers():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def server(request, setup, running_servers, tmp_path_factory):
    """One real server on each set-up for many tests; each makes its own boards."""
    stack, servers = running_servers
    if setup not in servers:
        servers[setup] = stack.enter_context(
            Server(tmp_path_factory.mktemp("server"), services=new_services(request, setup))
        )
    return servers[setup]
