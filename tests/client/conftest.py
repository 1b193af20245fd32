import shlex

import matplotlib
import numpy as np
import pytest
from typer.testing import CliRunner

import separatrix
from separatrix.cli import app
from tests import servers

KEY = "the-key-of-the-client-tests"


@pytest.fixture(scope="package")
def server():
    with servers.service(concurrency=2, api_key=KEY) as running:
        yield running


@pytest.fixture(scope="package")
def client(server):
    with separatrix.Client(server.url, api_key=KEY) as connected:
        yield connected


@pytest.fixture(scope="package")
def study(client):
    """A small study of two surfaces, which no test changes."""
    return client.run(system="chesnavich", energy=2, surfaces=[3, 4], budget=80, audit=500, progress=False)


@pytest.fixture(scope="package")
def points(study):
    """Points of its first surface. Some are off the shell, and some are beyond the seam."""
    return np.random.default_rng(0).uniform([-7, -4], [7, 4], (500, 2))


@pytest.fixture(autouse=True)
def _own_directory(tmp_path, monkeypatch):
    """Files go to a directory of the test's own, and no setting of the developer's applies."""
    monkeypatch.chdir(tmp_path)
    for name in ("URL", "API_KEY"):
        monkeypatch.delenv(f"SEPARATRIX_{name}", raising=False)
    monkeypatch.setenv("SEPARATRIX_DATA_DIR", str(tmp_path / "data"))


@pytest.fixture
def at_server(server, monkeypatch):
    """The environment names the shared server, which stands in for private ones too, to save their start-up."""
    monkeypatch.setenv("SEPARATRIX_URL", server.url)
    monkeypatch.setenv("SEPARATRIX_API_KEY", KEY)
    clients = []
    monkeypatch.setattr(separatrix, "local", lambda: clients.append(separatrix.Client()) or clients[-1])
    yield
    for each in clients:
        each.close()


@pytest.fixture
def command(at_server):
    """Run the command in this process, and check its exit code."""

    def run(line, *, code=0, input=None):
        arguments = shlex.split(line) if isinstance(line, str) else line
        result = CliRunner().invoke(app, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def pyplot():
    matplotlib.use("agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")
