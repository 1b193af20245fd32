import pytest

from tests import servers
from tests.service.api import PAPER, client, run


@pytest.fixture(scope="package")
def server():
    with servers.service(concurrency=2) as running:
        yield running


@pytest.fixture(scope="package")
def api(server):
    with client(server) as connected:
        yield connected


@pytest.fixture(scope="package")
def study(api):
    """The URL of a small finished study, which no test changes."""
    return run(api, PAPER)
