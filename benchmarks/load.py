"""The service under load: polling while many studies run, and memory over many studies and formulas.

python -m benchmarks.load --memory-studies 1000 --formulas 100
"""

import argparse
import json
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import psutil

from tests import servers

STUDY = {"system": "henon_heiles", "energy": 0.19, "directions": "forward", "audit": 200}
POLL_SECONDS = 0.01
CHECKPOINTS = 5


def call(server, path, body=None):
    """One request on a new connection, by a client light enough to leave the cores to the service."""
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=servers.PATIENCE)) as connection:
        connection.request(
            "POST" if body else "GET", path, body and json.dumps(body), {"Content-Type": "application/json"}
        )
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


def burst(server, count, budget):
    """Submit from `count` connections at once, while another thread polls."""
    urls, latencies, done = [submit(server, STUDY | {"budget": budget})], [], threading.Event()
    finish(server, urls)

    def poll():
        while not done.wait(POLL_SECONDS):
            start = time.perf_counter()
            call(server, random.choice(urls))
            latencies.append(1000 * (time.perf_counter() - start))

    with ThreadPoolExecutor(count + 1) as threads:
        polling, start = threads.submit(poll), time.perf_counter()
        try:
            for url in threads.map(lambda seed: submit(server, STUDY | {"budget": budget, "seed": seed}), range(count)):
                urls.append(url)  # noqa: PERF402 (the poller takes each as it comes)
            accepted = time.perf_counter() - start
            finish(server, urls)
        finally:
            done.set()
        polling.result()
    print(
        f"| studies of {budget} | all accepted (s) | all finished (s) | polls | median (ms) | 99th (ms) | worst (ms) |"
    )
    print("|---" * 7 + "|")
    times = " | ".join(f"{each:.1f}" for each in np.percentile(latencies, [50, 99, 100]))
    print(f"| {count} | {accepted:.1f} | {time.perf_counter() - start:.1f} | {len(latencies)} | {times} |\n")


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
    """The resident memory of the API, of its largest child of each kind, and of all."""
    sizes = defaultdict(list, api=[psutil.Process(server.process.pid).memory_info().rss])
    workers = server.computing()
    for child in server.descendants():
        sizes["worker" if child in workers else "child"].append(child.memory_info().rss)
    return [
        size / 2**20
        for size in (*(max(sizes[kind]) for kind in ("api", "child", "worker")), sum(map(sum, sizes.values())))
    ]


def memory(server, count, formulas, budget):
    """Each study has its own energy, and its boundaries and a prediction are asked for."""

    def use(number):
        body = STUDY | formula(number * formulas // count) | {"budget": budget, "energy": 0.18 + 0.02 * number / count}
        finish(server, [url := submit(server, body)])
        call(server, f"{url}/surfaces/0/boundaries")
        call(server, f"{url}/surfaces/0/predict", {"points": [[0, 0]]})

    print("| studies | formulas | API (MB) | largest child (MB) | largest worker (MB) | all processes (MB) |")
    print("|---" * 6 + "|")
    with ThreadPoolExecutor(4) as threads:
        for part in np.array_split(np.arange(count), CHECKPOINTS):
            list(threads.map(use, part.tolist()))
            sizes = " | ".join(f"{size:.0f}" for size in megabytes(server))
            print(f"| {part[-1] + 1} | {part[-1] * formulas // count + 1} | {sizes} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="submitted at once; 0 skips this part")
    parser.add_argument("--memory-studies", type=int, default=100, help="0 skips this part")
    parser.add_argument("--formulas", type=int, default=10)
    parser.add_argument("--budget", type=int, default=50)
    options = parser.parse_args()
    with servers.service() as server:
        if options.studies:
            burst(server, options.studies, options.budget)
        if options.memory_studies:
            memory(server, options.memory_studies, options.formulas, options.budget)


if __name__ == "__main__":
    main()
