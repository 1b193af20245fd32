"""The service under load. Needs Linux.

python -m benchmarks.load burst     200 studies submitted at once, while another client polls
python -m benchmarks.load memory    memory over 1,000 studies of 100 formulas
python -m benchmarks.load large     a study of a million trajectories, with small ones and polls beside it
"""

import argparse
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from http.client import HTTPConnection

import numpy as np

from benchmarks.features.site import family, peak_megabytes
from tests import servers
from tests.service.api import npy

STUDY = {"system": "henon_heiles", "energy": 0.19, "directions": "forward", "audit": 200, "budget": 50}
PAPER = {"system": "chesnavich", "energy": 2.0, "surfaces": [3, 4, 5, 6]}
POLL_SECONDS = 0.01
CHECKPOINTS = 5
STUDIES_PER_FORMULA = 10
SECONDS_BETWEEN_SMALL = 3


def call(server, path, body=None):
    """One request on a new connection, by a client light enough to leave the cores to the service."""
    kind, content = ("x-npy", body) if isinstance(body, bytes) else ("json", body and json.dumps(body))
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=servers.PATIENCE)) as connection:
        connection.request("POST" if body else "GET", path, content, {"Content-Type": f"application/{kind}"})
        response = connection.getresponse()
        content = response.read()
    if response.status >= 300:
        raise RuntimeError(f"{path}: {content.decode()}")
    return content


def submit(server, body):
    return f"/v1/studies/{json.loads(call(server, '/v1/studies', body))['id']}"


def finish(server, urls):
    for url in urls:
        while (study := json.loads(call(server, url)))["status"] in ("queued", "running"):
            time.sleep(0.1)
        if study["status"] != "succeeded" or study["trajectories"] != study["request"]["budget"]:
            raise RuntimeError(f"{url} is {study['status']}: {study['error']}")


def table(*rows):
    """Print Markdown. The first row holds the titles."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    print(lines[0], "|---" * len(rows[0]) + "|", *lines[1:], "", sep="\n", flush=True)


@contextmanager
def polling(server, urls):
    """Poll the studies for the length of the block. Gives a function that sums the latencies up."""
    latencies, done = [], threading.Event()

    def poll():
        while not done.wait(POLL_SECONDS):
            start = time.perf_counter()
            call(server, random.choice(urls))
            latencies.append(1000 * (time.perf_counter() - start))

    with ThreadPoolExecutor(1) as thread:
        polls = thread.submit(poll)
        try:
            yield lambda: [f"{each:.0f} ms" for each in np.percentile(latencies, [50, 99, 100])]
        finally:
            done.set()
        polls.result()


POLLS = ("polls: median", "99th percentile", "worst")


def burst(server, count=200):
    """Each submission has its own connection."""
    finish(server, urls := [submit(server, STUDY)])
    with polling(server, urls) as latencies, ThreadPoolExecutor(count) as threads:
        start = time.perf_counter()
        for url in threads.map(lambda seed: submit(server, STUDY | {"seed": seed}), range(count)):
            urls.append(url)  # noqa: PERF402 (the poller takes each as it comes)
        accepted = time.perf_counter() - start
        finish(server, urls)
    times = f"{accepted:.1f} s", f"{time.perf_counter() - start:.1f} s"
    table(("studies", "all accepted", "all finished", *POLLS), (count, *times, *latencies()))


def large(server, budget=1_000_000):
    def seconds(work, *arguments):
        start = time.perf_counter()
        work(server, *arguments)
        return time.perf_counter() - start

    def small(server):
        finish(server, [submit(server, STUDY)])

    def row(name, took, latencies):
        return name, f"{took:.1f} s", f"{peak_megabytes(family(server)):.0f} MB", *latencies()

    alone, beside = min(seconds(small) for _ in range(2)), []
    url = submit(server, PAPER | {"budget": budget})
    with polling(server, [url]) as latencies:
        while not (study := json.loads(call(server, url)))["finished"]:
            beside.append(seconds(small))
            time.sleep(SECONDS_BETWEEN_SMALL)
    finish(server, [url])
    took = datetime.fromisoformat(study["finished"]) - datetime.fromisoformat(study["created"])
    rows = [row(f"a study of {budget:,}", took.total_seconds(), latencies)]
    points = npy(np.random.default_rng(0).uniform(-1, 1, (1_000_000, 2)))
    for name, route, body in (
        ("a million predictions", "surfaces/0/predict", points),
        ("a million exact fates", "surfaces/0/classify", points),
        ("its figure", "plot.png", None),
        ("its archive", "archive.zip", None),
    ):
        with polling(server, [url]) as latencies:
            took = seconds(call, f"{url}/{route}", body)
        rows.append(row(name, took, latencies))
    table(("work", "time", "largest process so far", *POLLS), *rows)
    print(
        f"A study of {STUDY['budget']} takes {alone:.1f} s alone. Beside the large one, {len(beside)} of them took "
        f"{np.median(beside):.1f} s at the median and {max(beside):.1f} s at worst."
    )


def formula(number):
    """Each has other terms, and not only other constants, so each is compiled anew."""
    powers = f"x^{2 + number % 10}*y^{2 + number // 10}"
    return {
        "system": {
            "hamiltonian": f"(p_x^2 + p_y^2 + x^2 + y^2)/2 + x^2*y - y^3/3 + {powers}/1000",
            "coordinates": ["x", "y"],
            "momenta": ["p_x", "p_y"],
        },
        "surfaces": [{"coordinate": "y", "value": 0}],
        "exits": {"left": "x < -1.25", "right": "x > 1.25", "top": "y > 1.25"},
    }


def megabytes(server):
    """The resident memory of the API, of the largest helper and worker, and of all with shared pages counted once."""
    (api, *others), workers = family(server), server.computing()
    groups = [api], [each for each in others if each not in workers], workers
    largest = [max(each.memory_info().rss for each in group) for group in groups]
    return [f"{size / 2**20:.0f} MB" for size in (*largest, sum(p.memory_full_info().pss for p in (api, *others)))]


def memory(server, count=1000):
    """Each study has its own energy, and its boundaries and a prediction are asked for."""

    def use(number):
        body = STUDY | formula(number // STUDIES_PER_FORMULA) | {"energy": 0.18 + 0.02 * number / count}
        finish(server, [url := submit(server, body)])
        call(server, f"{url}/surfaces/0/boundaries")
        call(server, f"{url}/surfaces/0/predict", {"points": [[0, 0]]})

    rows = []
    with ThreadPoolExecutor(4) as threads:
        for part in np.array_split(np.arange(count), CHECKPOINTS):
            list(threads.map(use, part.tolist()))
            rows.append((part[-1] + 1, part[-1] // STUDIES_PER_FORMULA + 1, *megabytes(server)))
    table(("studies", "formulas", "API", "largest helper", "largest worker", "all processes"), *rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (burst, memory, large)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("size", nargs="?", type=int, help="another number of studies, or of trajectories")
    options = parser.parse_args()
    with servers.service() as running:
        parts[options.part](running, *filter(None, [options.size]))
