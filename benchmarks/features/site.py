"""A running deployment, and the three ways in: plain HTTP, the client and the command."""

import json
import re
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

import separatrix
from tests import servers
from tests.service import api

POLL_SECONDS = 0.05


class Site:
    def __init__(self, deployment, folder):
        self.deployment, self.folder = deployment, folder
        self.name = "Celery" if deployment.broker else "pool"
        self.http, self.client = api.client(deployment.api), separatrix.Client(deployment.api.url)
        self.afterwards = ExitStack()
        """What is to be stopped once the clock has."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.client.close()

    def get(self, url, **query):
        return api.ok(self.http.get(url, params=query))

    def post(self, url, **options):
        return api.ok(self.http.post(url, **options))

    def submit(self, body, path="/v1/studies"):
        return api.submit(self.http, body, path)

    def finish(self, url):
        return finish(self.http, url)

    def command(self, *words):
        command = [servers.SEPARATRIX, *map(str, words), "--url", self.deployment.api.url]
        ended = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, env=servers.environment())
        assert not ended.returncode, ended.stderr

    def file(self, name, content):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return self.folder / name

    def _processes(self):
        hosts = [self.deployment.api, *self.deployment.workers]
        return [process for host in hosts for process in family(host)]

    def forget_peaks(self):
        for process in self._processes():
            with suppress(OSError):
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")

    def peak_megabytes(self):
        return peak_megabytes(self._processes())


def finish(http, url):
    while (study := api.get(http, url))["status"] in ("queued", "running"):
        time.sleep(POLL_SECONDS)
    assert study["status"] == "succeeded", study
    return url


def family(server):
    return [psutil.Process(server.process.pid), *server.descendants()]


def peak_megabytes(processes):
    """The most that any one of them has had resident."""
    peaks = [0]
    for process in processes:
        with suppress(OSError):
            peaks += map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
    return max(peaks) / 1024
