"""Redraw the figures of Krajňák, Naik and Wiggins (arXiv:2107.10154) from a running service.

    separatrix serve &
    python examples/paper.py --out figures

docs/paper.md shows the figures, and sets the paper's claims beside them.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import separatrix
from separatrix import Client, Study

PAPER = {"system": "chesnavich", "energy": 2.0, "surfaces": [3, 4, 5, 6]}
BUDGETS = (25, 100, 200, 500)
STRATEGIES = ("paper", "adaptive")
KINDS = ("direct dissociation", "roaming", "isomerisation", "non-reactive")
COLOURS = BLUE, RED, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
ORBIT_COLOURS = {"inner": ORANGE, "middle": GREEN, "outer": RED}
REACH = 7.5
"""Of the pictures of the plane, in Å."""

Studies = Mapping[tuple[str, int], Study]
"""By strategy and budget."""


def panels(rows: int, columns: int, width: float, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def plane(states: Any) -> Any:
    """x and y of states [r, θ, …]."""
    r, theta = np.transpose(states)[:2]
    return r * np.cos(theta), r * np.sin(theta)


def draw_potential(axes: Axes, client: Client, *, filled: bool = False) -> Any:
    """Filled contours, or else the line beyond which the energy allows no motion."""
    near, far = (client.preview(PAPER, window=[r, [-np.pi, np.pi]]).potential for r in ([0.9, 3], [3.05, 1.5 * REACH]))
    r, theta = np.meshgrid(near.axes[0] + far.axes[0], near.axes[1], indexing="ij")
    x, y, values = r * np.cos(theta), r * np.sin(theta), np.array(near.values + far.values, float)
    axes.set(xlim=(-REACH, REACH), ylim=(-REACH, REACH), xlabel="$x$ (Å)", ylabel="$y$ (Å)", aspect="equal")
    if filled:
        levels = [-47, -30, -15, -5, -2, -1, -0.5, 0, 2, 5, 10, 20, 30]
        colours = [*np.linspace([0.1, 0.25, 0.55], [0.9, 0.95, 1], 7), *np.linspace([1, 0.9, 0.8], [0.6, 0.1, 0], 5)]
        return axes.contourf(x, y, values, levels, colors=colours)
    return axes.contourf(x, y, values, [PAPER["energy"], 1e9], colors="0.8")


def draw_orbits(axes: Axes, study: Study, width: float) -> None:
    for orbit in study.orbits().orbits:
        label = None if orbit.name.endswith(("2", "reversed")) else orbit.family
        axes.plot(*plane(orbit.path), color=ORBIT_COLOURS[orbit.family], linewidth=width, label=label)


def one_legend(figure: Figure, columns: int) -> None:
    """Gather the panels' legends below them."""
    entries = {}
    for axes in figure.axes:
        if legend := axes.get_legend():
            entries |= dict(zip((text.get_text() for text in legend.get_texts()), legend.legend_handles, strict=True))
            legend.remove()
        axes.label_outer()
    labels = sorted(entries)
    figure.legend([entries[each] for each in labels], labels, loc="outside lower center", ncols=columns, frameon=False)


def potential(client: Client) -> Figure:
    figure, ((axes,),) = panels(1, 1, 5, 4)
    contours = draw_potential(axes, client, filled=True)
    figure.colorbar(contours, label="$U$ (kcal/mol)", ticks=contours.levels, format="%g")
    axes.set(xlim=(-4.5, 4.5), ylim=(-4.5, 4.5))
    return figure


def trajectories(client: Client, middle: Study) -> Figure:
    """For each kind, the briefest trajectory that a scan of the middle dividing surface finds."""
    points = np.random.default_rng(0).uniform([-np.pi / 2, 2], [np.pi / 2, 3.4], (20_000, 2))
    kinds = client.kinds(points, middle.request)
    figure, (row,) = panels(1, len(KINDS), 2.8, 3.1, sharey=True)
    for axes, kind in zip(row, KINDS, strict=True):
        found = filter(None, client.kind_paths(points[kinds == kind][:20], middle.request))
        path = min(found, key=lambda each: each.times[-1] - each.times[0])
        draw_potential(axes, client)
        draw_orbits(axes, middle, 0.7)
        axes.plot(*plane(path.states), color=BLUE, linewidth=1)
        axes.plot(*plane(path.states[:1]), "o", color=BLUE, markersize=4)
        axes.set_title(kind)
        axes.label_outer()
    return figure


def boundaries(study: Study) -> Figure:
    figure, grid = panels(2, 2, 4, 3.3, sharex=True, sharey=True)
    for surface, axes in enumerate(grid.flat):
        study.plot(surface, ax=axes, islands=0)
    one_legend(figure, 2)
    return figure


def accuracy(study: Study) -> Figure:
    """The paper's two measures, and beside them the share of the area that is really wrong."""
    figure, ((left, centre, right),) = panels(1, 3, 3.7, 3.2)
    history = study.history()
    spent = [each.trajectories for each in history]
    for index, (surface, colour) in enumerate(zip(study.surfaces, COLOURS, strict=True)):
        scores = [each.surfaces[index] for each in history]
        spread = np.array([score.accuracy_range or (np.nan, np.nan) for score in scores])
        left.fill_between(spent, *spread.T, color=colour, alpha=0.12, linewidth=0)
        left.plot(spent, np.array([score.accuracy for score in scores], float), color=colour)
        centre.plot(spent, [score.support_vectors for score in scores], color=colour, label=surface.title)
        errors = [100 * score.misclassified.estimate if score.misclassified else np.nan for score in scores]
        right.semilogy(spent, errors, color=colour)
    left.set(xlabel="trajectories", ylabel="accuracy on 80/20 splits", ylim=(0.4, 1))
    centre.set(xlabel="trajectories", ylabel="support vectors")
    right.set(xlabel="trajectories", ylabel="misclassified area (%)")
    right.set_yticks([2, 5, 10, 20, 50], ["2", "5", "10", "20", "50"])
    right.minorticks_off()
    centre.legend(frameon=False)
    return figure


def orbits(client: Client, middle: Study) -> Figure:
    figure, ((axes,),) = panels(1, 1, 4.2, 4.4)
    draw_potential(axes, client)
    draw_orbits(axes, middle, 1.6)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def islands(middle: Study) -> Figure:
    """The first islands over the learned classes; then with their first image and pre-image."""
    figure, (row,) = panels(1, 2, 5, 4.6, sharex=True, sharey=True)
    for order, axes in enumerate(row, 1):
        middle.plot(ax=axes, samples=False, islands=order)
    one_legend(figure, 3)
    return figure


def convergence(studies: Studies, budgets: Sequence[int]) -> Figure:
    figure, grid = panels(len(STRATEGIES), len(budgets), 2.9, 2.9, sharex=True, sharey=True)
    for row, strategy in zip(grid, STRATEGIES, strict=True):
        for axes, budget in zip(row, budgets, strict=True):
            studies[strategy, budget].plot(1, ax=axes)
            axes.set_title(f"{strategy}, {budget} trajectories", fontsize="medium")
    one_legend(figure, 3)
    return figure


def surface_table(studies: Studies) -> Iterator[str]:
    """What the paper's strategy finds on each surface."""
    yield "| trajectories | surface | accuracy (range) | support vectors | misclassified | samples of classes 1 to 4 |"
    yield "|---|---|---|---|---|---|"
    for (strategy, budget), study in studies.items():
        for each in study.surfaces if strategy == "paper" else ():
            low, high = each.accuracy_range or (np.nan, np.nan)
            counts = {member.id: member.samples for member in each.classes}
            yield (
                f"| {budget} | {each.title} | {each.accuracy or np.nan:.2f} ({low:.2f} to {high:.2f}) "
                f"| {each.support_vectors} | {each.misclassified.estimate if each.misclassified else np.nan:.1%} "
                f"| {', '.join(str(counts.get(id, 0)) for id in range(1, 5))} |"
            )


def kind_table(middle: Study) -> Iterator[str]:
    """The kinds of trajectory within each true class of the middle dividing surface."""
    kinds = (*KINDS, "association")
    yield f"| class | points | {' | '.join(kinds)} |"
    yield "|---" * (2 + len(kinds)) + "|"
    for each in middle.kinds().surfaces[0].classes:
        shares = {str(kind): f"{share.estimate:.1%}" for kind, share in each.kinds.items()}
        yield f"| {each.id} | {each.points} | {' | '.join(shares.get(kind, '0') for kind in kinds)} |"


def convergence_table(studies: Studies) -> Iterator[str]:
    """What the convergence figure shows."""
    yield "| strategy | trajectories | misclassified, r = 4 | distance, inner island | distance, outer island |"
    yield "|---|---|---|---|---|"
    for (strategy, budget), study in studies.items():
        distances = {
            family: [
                each["properties"]["distance"]["mean"]
                for each in study.islands(1)["features"]
                if each["properties"]["family"] == family and each["properties"]["distance"]
            ]
            for family in ("inner", "outer")
        }
        cells = " | ".join(f"{np.mean(each):.2%}" if each else "no boundary" for each in distances.values())
        error = study.surfaces[1].misclassified
        yield f"| {strategy} | {budget} | {error.estimate if error else np.nan:.2%} | {cells} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--url", help="of the service; by default, where `separatrix serve` listens")
    parser.add_argument("--out", type=Path, default=Path("figures"), help="the directory to write to")
    parser.add_argument("--budgets", type=int, nargs="+", default=BUDGETS, help="of the convergence figure")
    parser.add_argument("--dpi", type=int, default=200)
    options = parser.parse_args()
    budgets = sorted(set(options.budgets))

    with separatrix.Client(options.url) as client:
        studies = {
            (strategy, budget): client.submit(PAPER, strategy=strategy, budget=budget, manifolds=True)
            for strategy in STRATEGIES
            for budget in budgets
        }
        middle = client.submit(PAPER, surfaces=["middle"], budget=budgets[-1], manifolds=True, islands={"order": 2})
        for study in (*studies.values(), middle):
            study.wait()
        figures = {
            "potential": potential(client),
            "trajectories": trajectories(client, middle),
            "boundaries": boundaries(studies["paper", min(budgets, key=lambda budget: abs(budget - 200))]),
            "accuracy": accuracy(studies["paper", budgets[-1]]),
            "orbits": orbits(client, middle),
            "islands": islands(middle),
            "convergence": convergence(studies, budgets),
        }
        options.out.mkdir(parents=True, exist_ok=True)
        for name, figure in figures.items():
            figure.savefig(options.out / f"paper-{name}.png", dpi=options.dpi)
        for table in (surface_table(studies), kind_table(middle), convergence_table(studies)):
            print(*table, "", sep="\n")
        print(f"Wrote {len(figures)} figures to {options.out}")


if __name__ == "__main__":
    main()
