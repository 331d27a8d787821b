import os

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")  # before Numba loads, and for every server that the tests start
for variable in [name for name in os.environ if name.startswith("TOPRUNG_")]:
    del os.environ[variable]

import pytest
from support import Server, Store


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the slow tests, and fail on any skip")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --all")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="runs with scripts/test --all"))


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--all"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def store(tmp_path):
    """An engine with tiny inner sizes and a clock that the test sets."""
    store = Store(tmp_path / "data")
    yield store
    store.t.close()


@pytest.fixture
def t(store):
    return store.t


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server for many tests; each makes its own boards."""
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server
