import pytest

from tests import servers
from tests.page.browser import chromium, tab
from tests.service.api import client


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def server(browser):
    """It asks for the browser so that, without one, no server is started."""
    with servers.service(concurrency=1) as running:
        yield running


@pytest.fixture(scope="package")
def api(server):
    with client(server) as connected:
        yield connected


@pytest.fixture
def page(browser, server):
    with tab(browser, server.url) as opened:
        yield opened
