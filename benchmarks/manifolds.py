"""Island areas against orbits' actions, roaming against its published bounds, and the time that manifolds add.

Everything is asked of a private service over HTTP. A time is the least of `--runs` warm runs.
"""

import argparse
import math
import time
from typing import Any

import numpy as np
import shapely

import separatrix
from separatrix import Client, Study

BARBANIS = {
    "system": {
        "hamiltonian": "(p_x^2 + p_y^2 + x^2 + 1.21*y^2)/2 - 0.11*x*y^2",
        "coordinates": ["x", "y"],
        "momenta": ["p_x", "p_y"],
    },
    "energy": 17,
    "surfaces": [{"coordinate": "y", "value": 0}],
    "exits": {"top": "y > 10", "bottom": "y < -10"},
    "max_time": 50,
}
STUDIES: dict[str, dict[str, Any]] = {
    "Chesnavich, E = 2, four surfaces": {"energy": 2},
    "Chesnavich, E = 0.5, middle surface": {"energy": 0.5, "surfaces": ["middle"]},
    "Hénon-Heiles, E = 0.19": {"system": "henon_heiles", "energy": 0.19},
    "Barbanis as a formula, E = 17": BARBANIS,
}
PUBLISHED_BOUNDS = {0.5: "0.229", 1: "0.078", 2: "0.004", 2.3: "", 2.5: "0", 3: "0"}
"""Of Krajňák and Wiggins, in the CHAMPS book. They are shares of the flux at infinity, 4π√(2IE)."""


def timed(client: Client, body: dict[str, Any], *, manifolds: bool, runs: int) -> tuple[float, Study]:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        study = client.run(body, manifolds=manifolds, progress=False)
        seconds.append(time.perf_counter() - start)
    return min(seconds), study


def worst_area_error(study: Study) -> float:
    middle = ["middle"] if any(each.family == "middle" for each in study.orbits().orbits) else []
    surfaces: list[Any] = [*range(len(study.surfaces)), *middle]
    islands = [each["properties"] for surface in surfaces for each in study.islands(surface)["features"]]
    return max(abs(each["area"] / each["flux"] - 1) for each in islands if each["closed"])


def bound(study: Study) -> float:
    """The lesser of the two areas by which the inner and outer islands differ on the middle surface."""
    islands = {each["properties"]["orbit"]: each for each in study.islands("middle")["features"]}
    inner = shapely.Polygon(*islands["inner 1"]["geometry"]["coordinates"])
    waves = np.vstack(islands["outer"]["geometry"]["coordinates"])
    upper, lower = (side[side[:, 0].argsort()] for side in (waves[waves[:, 1] > 0], waves[waves[:, 1] < 0]))
    outer = shapely.Polygon(np.vstack([upper, lower[::-1]]))
    return float(2 * inner.difference(outer).area + min(0, outer.area - 2 * inner.area))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    runs = parser.parse_args().runs
    with separatrix.local() as client:
        client.run(energy=1.5, budget=100, manifolds=True, progress=False)
        print("| study of 500 trajectories | without | with `manifolds` | added | worst area error |")
        print("|---|---|---|---|---|")
        for name, body in STUDIES.items():
            client.run(body, budget=50, progress=False)
            plain, _ = timed(client, body, manifolds=False, runs=runs)
            whole, study = timed(client, body, manifolds=True, runs=runs)
            print(f"| {name} | {plain:.1f} s | {whole:.1f} s | {whole - plain:.1f} s | {worst_area_error(study):.0e} |")

        print(
            "\n| E | roaming, of the flux from the wells | roaming, of the flux at infinity | our bound | published |"
        )
        print("|---|---|---|---|---|")
        inertia = client.systems()["chesnavich"].parameters["I"]
        sweep = client.submit_sweep(energies=list(PUBLISHED_BOUNDS), surfaces=["middle"], budget=10, manifolds=True)
        for energy, study in sweep.wait(progress=False).studies().items():
            (roaming,) = (each for each in study.kinds().kinds if each.kind == "roaming")
            share, whole = roaming.share, 4 * math.pi * math.sqrt(2 * inertia * energy)
            print(
                f"| {energy:g} | {share.estimate:.4f} ({share.low:.4f} to {share.high:.4f}) "
                f"| {roaming.flux.estimate / whole:.4f} | {bound(study) / whole:.4f} | {PUBLISHED_BOUNDS[energy]} |"
            )


if __name__ == "__main__":
    main()
