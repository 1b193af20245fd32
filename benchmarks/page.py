"""How smooth the web page stays on a large study, in headless Chromium with no graphics card.

python -m benchmarks.page --budget 1000000 --data-dir DIR

The study is watched while it runs. If the data directory already holds it, it is explored without being run again.
"""

import argparse
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from tests import servers
from tests.page.browser import chromium, open_form, open_study, settle, tab
from tests.service.api import client, get, submit

STUDY = {"system": "chesnavich", "energy": 2.0, "surfaces": [3]}
"""One surface takes the whole budget, and this one has fractal boundaries: the most that one plot has to draw."""
STEPS = 60
HEADINGS = (
    "action",
    "until all is drawn (s)",
    "frames",
    "median frame (ms)",
    "95th percentile (ms)",
    "longest (ms)",
    "main thread's CPU a frame (ms)",
    "heap (MB)",
)
RECORD_FRAMES = """
    globalThis.frameTimes = [];
    requestAnimationFrame(function tick(time) { frameTimes.push(time); requestAnimationFrame(tick); });
"""


class Meter:
    """Prints a row of the table for each action."""

    def __init__(self, page):
        self.page, self.session = page, page.context.new_cdp_session(page)
        page.add_init_script(RECORD_FRAMES)
        open_form(page)
        self.session.send("Performance.enable", {"timeDomain": "threadTicks"})
        print("| " + " | ".join(HEADINGS) + " |\n|---" + "|--:" * (len(HEADINGS) - 1) + "|")

    def metrics(self):
        return {each["name"]: each["value"] for each in self.session.send("Performance.getMetrics")["metrics"]}

    @contextmanager
    def measure(self, action):
        self.page.evaluate("frameTimes.splice(0, frameTimes.length - 1)")
        before, start = self.metrics(), time.perf_counter()
        yield
        settle(self.page)
        seconds, after = time.perf_counter() - start, self.metrics()
        frames = np.diff(self.page.evaluate("frameTimes"))
        busy = 1000 * (after["TaskDuration"] - before["TaskDuration"]) / len(frames)
        gaps = " | ".join(f"{gap:.0f}" for gap in np.percentile(frames, [50, 95, 100]))
        heap = after["JSHeapUsedSize"] / 1e6
        print(f"| {action} | {seconds:.1f} | {len(frames)} | {gaps} | {busy:.1f} | {heap:.0f} |", flush=True)


def watch(meter, api, budget):
    url = submit(api, STUDY | {"budget": budget})
    with meter.measure(f"watch {budget:,} trajectories arrive"):
        meter.page.goto(f"/#{url.removeprefix('/v1')}")
        while (study := get(api, url))["status"] in ("queued", "running"):
            meter.page.wait_for_timeout(1000)
        if study["status"] != "succeeded":
            raise RuntimeError(f"{url} is {study['status']}: {study['error']}")
    open_form(meter.page)  # Afresh, without the pictures that it has kept.
    return url


def explore(meter, url):
    page, mouse = meter.page, meter.page.mouse
    with meter.measure("open the finished study"):
        open_study(page, url)
    box = page.locator("#surface canvas").bounding_box()
    # Near the edge of the shell, where the boundaries are most intricate.
    x, y = box["x"] + 0.5 * box["width"], box["y"] + 0.94 * box["height"]
    mouse.move(x, y)
    for action in ("zoom in to 8×", "zoom in to 64×"):
        with meter.measure(action):
            for _ in range(STEPS):
                mouse.wheel(0, -1500 / STEPS)
        with meter.measure("pan there"):
            mouse.down()
            for angle in np.linspace(0, 2 * np.pi, 2 * STEPS):
                mouse.move(x + 150 * np.sin(angle), y - 80 * (1 - np.cos(angle)))
            mouse.up()
    with meter.measure("trace a point"):
        page.wait_for_timeout(50)  # A click at the very end of a drag counts as part of it.
        mouse.click(x, y - 100)
        expect(page.locator("#verdict dd").first).to_be_visible()
    page.locator("#surface canvas").press("0")
    settle(page)
    with meter.measure("step back a round"):
        page.get_by_role("slider").press("ArrowLeft")
    with meter.measure("drag back to the first round"):
        for _ in range(int(page.get_by_role("slider").input_value())):
            page.keyboard.press("ArrowLeft")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--budget", type=int, default=20_000)
    parser.add_argument("--data-dir", type=Path, help="keeps the study for another run")
    options = parser.parse_args()
    settings = {"data_dir": options.data_dir} if options.data_dir else {}
    with (
        servers.service(**settings) as server,
        client(server) as api,
        chromium() as browser,
        tab(browser, server.url) as page,
    ):
        meter = Meter(page)
        kept = get(api, "/v1/studies", status="succeeded")["items"]
        urls = [f"/v1/studies/{study['id']}" for study in kept if study["trajectories"] == options.budget]
        url = urls[0] if urls else watch(meter, api, options.budget)
        explore(meter, url)


if __name__ == "__main__":
    main()
