"""Predictions through the client against scikit-learn's own, on the paper's study; and the command's start-up.

python -m benchmarks.predictions --points 1000000
"""

import argparse
import statistics
import subprocess
import time

import numpy as np

import separatrix
from separatrix_core.learning.paper_fit import ITERATIONS, ITERATIONS_PER_SAMPLE
from separatrix_core.learning.svc import fit_svc
from tests import servers

STUDY = {"system": "chesnavich", "energy": 2.0, "surfaces": [3, 4, 5, 6], "budget": 500, "audit": 0}
SURFACE = 0


def seconds(call, *arguments, repeats):
    """The median time of a call, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def scikit_learn(study):
    """`SVC.predict` of the study's machine, fitted again from its samples, C and γ."""
    model, samples = study.model(SURFACE).model, study.samples(SURFACE)
    centre = samples.points.mean(axis=0)
    machine = fit_svc(
        (samples.points - centre) / model.scale,
        samples.classes,
        penalty=float(model.penalty),
        gamma=float(model.gamma),
        max_iterations=ITERATIONS + ITERATIONS_PER_SAMPLE * len(samples.points),
    )
    return lambda points: machine.predict((points - centre) / model.scale)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--strategies", nargs="+", default=["paper", "adaptive"])
    options = parser.parse_args()
    print(f"| model | predicted by | {options.points:,} points | one point | against `SVC.predict` | same class |")
    print("|---" * 6 + "|")
    with separatrix.local() as client:
        for strategy in options.strategies:
            study = client.run(STUDY, strategy=strategy, progress=False)
            model = study.model(SURFACE)
            points = model.shell.from_unit(np.random.default_rng(0).random((options.points, 2)))
            ways = {"`SVC.predict`": scikit_learn(study)} if strategy == "paper" else {}
            ways |= {"the client": lambda part, study=study: study.predict(part, SURFACE), "offline": model.predict}
            name, expected, baseline = f"{strategy}, {len(model.model.support)} support vectors", None, None
            for way, predict in ways.items():
                one, _ = seconds(predict, points[:1], repeats=200)
                many, classes = seconds(predict, points, repeats=1 if "SVC" in way else 3)
                expected = classes if expected is None else expected
                baseline = many if "SVC" in way else baseline
                ratio = f"{baseline / many:.1f}×" if baseline else ""
                cells = f"{many:.2f} s | {1000 * one:.2f} ms | {ratio} | {np.mean(classes == expected):.4%}"
                print(f"| {name} | {way} | {cells} |", flush=True)
    start, _ = seconds(subprocess.check_output, [servers.SEPARATRIX, "--help"], repeats=9)
    print(f"\n`separatrix --help` takes {start:.2f} s.")


if __name__ == "__main__":
    main()
