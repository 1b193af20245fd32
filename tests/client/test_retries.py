"""The client behind a proxy that loses and refuses requests."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import separatrix
from tests import servers
from tests.client.conftest import KEY
from tests.client.test_client import QUICK


@pytest.fixture
def faults():
    """What befalls each next request: "lose" its answer after the service has acted, or a status of the proxy's own."""
    return []


@pytest.fixture
def proxy(server, faults):
    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = faults.pop(0) if faults else None
            status, content = fault, b"<html>Not Separatrix</html>"
            if not isinstance(fault, int):
                options = {"content": body, "headers": dict(self.headers), "trust_env": False, "timeout": 180}
                answer = httpx.request(self.command, server.url + self.path, **options)
                status, content = answer.status_code, answer.content
            if fault != "lose":
                self.send_response(status)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{listening.server_port}"
        listening.shutdown()


def test_a_submission_whose_answer_is_lost_starts_one_study(client, proxy, faults):
    before = {each.id for each in client.studies()}
    with separatrix.Client(proxy, api_key=KEY) as flaky:
        faults += ["lose", 503, 429]
        study = flaky.submit(QUICK)
        assert not faults
        assert {each.id for each in client.studies()} - before == {study.id}
        faults += [502, None, "lose"]
        assert study.wait(progress=False).refresh().refresh().status == "succeeded"
        faults += ["lose"]
        study.delete()
        assert {each.id for each in client.studies()} == before
        with pytest.raises(separatrix.NotFound):
            study.delete()


def test_patience_ends_and_other_errors_are_not_tried_again(proxy, faults):
    with separatrix.Client(proxy, api_key=KEY, patience=0.3) as flaky:
        faults += [500, 200, 200]
        with pytest.raises(separatrix.ServiceError, match="500"):
            flaky.study("0")
        with pytest.raises(separatrix.ServiceError, match="check the address"):
            flaky.study("0")
        with pytest.raises(separatrix.ServiceError, match="check the address"):
            flaky.systems()
        faults += [503] * 100
        with pytest.raises(separatrix.Unreachable):
            flaky.systems()
        assert len(faults) > 90


def test_an_address_that_never_answered_is_not_waited_for(monkeypatch):
    monkeypatch.setattr("separatrix.transport.time.sleep", pytest.fail)
    with (
        separatrix.Client(f"http://me:secret@127.0.0.1:{servers.free_port()}") as client,
        pytest.raises(separatrix.Unreachable, match="separatrix serve") as raised,
    ):
        client.systems()
    assert "secret" not in f"{raised.value} {client!r}"


def test_loopback_never_goes_through_the_proxy_of_the_environment(server, proxy, faults, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy)
    faults += [500]
    with separatrix.Client(server.url, api_key=KEY) as client:
        assert "chesnavich" in client.systems()
    assert faults
