"""A sweep's result: flux against the value that varies, as a table and a figure."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from separatrix_core.manifolds.results import KINDS_DOCUMENT, ORBITS_DOCUMENT, Kinds, Orbits
from separatrix_core.summary import Summary
from separatrix_service.errors import Refusal
from separatrix_service.schemas import Flux, FluxTable
from separatrix_service.spreadsheet import Column, Labels, write_csv
from separatrix_service.sweeps import Plan
from separatrix_service.work.exports import FigureFormat
from separatrix_service.work.start import process
from separatrix_worker import rows

MARKERS = "osD^v"
LEGEND_ROW_INCHES = 0.17


def as_json(sweep: rows.Sweep) -> Iterator[bytes]:
    yield _table(sweep).model_dump_json(by_alias=True).encode()


def as_csv(sweep: rows.Sweep) -> Iterator[bytes]:
    table = _table(sweep).rows

    def labels(field: str) -> Labels:
        return Labels(np.arange(len(table)), [getattr(row, field) for row in table])

    columns: dict[str, Column] = {"value": np.array([row.value for row in table])}
    columns |= {"of": labels("of"), "surface": labels("surface"), "class": labels("id"), "name": labels("name")}
    for measure in ("flux", "share"):
        intervals = np.reshape([getattr(row, f"{measure}_interval") or (np.nan,) * 2 for row in table], (-1, 2))
        columns[measure] = np.array([getattr(row, measure) for row in table], np.float64)
        columns |= {f"{measure}_low": intervals[:, 0], f"{measure}_high": intervals[:, 1]}
    yield from write_csv(columns)


def as_figure(sweep: rows.Sweep, format: FigureFormat) -> Iterator[bytes]:
    """A panel for each surface, one for the kinds of trajectory and one for the dividing surfaces."""
    from matplotlib.colors import to_rgb
    from matplotlib.figure import Figure

    from separatrix_core.figure import PANEL_INCHES, SHADE, colour, save

    table = _table(sweep)
    panels: dict[tuple[str, int | None], dict[str, list[Flux]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(table.rows, key=lambda row: row.value):
        panels[row.of, row.surface][f"{row.id}  {row.name}" if row.id else row.name].append(row)
    if not panels:
        raise Refusal(409, "status", "no member of the sweep has succeeded yet; wait, or see its `members`")
    columns = math.ceil(math.sqrt(len(panels)))
    shape = math.ceil(len(panels) / columns), columns
    legend_inches = LEGEND_ROW_INCHES * max(map(len, panels.values()))
    figure = Figure((PANEL_INCHES[0] * columns, (PANEL_INCHES[1] + legend_inches) * shape[0]), layout="constrained")
    for place, ((of, surface), curves) in enumerate(panels.items(), 1):
        axes, lines = figure.add_subplot(*shape, place), []
        for number, series in enumerate(curves.values(), 1):
            values, id = [row.value for row in series], series[0].id or number
            shade = tuple(SHADE * channel for channel in to_rgb(colour(id)))
            style: dict[str, Any] = {"color": shade, "marker": MARKERS[(id - 1) % len(MARKERS)], "markersize": 3}
            lines += axes.plot(values, [row.flux for row in series], linewidth=1, **style)
            low, high = np.transpose([row.flux_interval or (row.flux, row.flux) for row in series])
            axes.fill_between(values, low, high, color=colour(id), alpha=0.25, linewidth=0)
        axes.set_title(f"by {of}" if surface is None else table.surfaces[surface], parse_math=False, fontsize=9.5)
        axes.set_xlabel(table.variable, parse_math=False, fontsize=9.5)
        axes.set_ylabel("flux", fontsize=9.5)
        axes.tick_params(labelsize=8)
        legend = axes.legend(lines, curves, loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False, fontsize=8)
        for text in legend.get_texts():
            text.set_parse_math(False)
    yield save(figure, format)


def _table(sweep: rows.Sweep) -> FluxTable:
    plan = Plan.model_validate_json(sweep.spec)
    results = [
        (value, study, study.summary)
        for value, study in zip(plan.values, sweep.members, strict=True)
        if study and study.summary and study.status == "succeeded"
    ]
    names = {
        (k, each.id): each.name
        for *_, summary in results
        for k, surface in enumerate(summary.surfaces)
        for each in surface.classes
    }
    table: list[Flux] = []
    for value, study, summary in results:
        table += _classes(value, summary, names)
        table += _manifolds(value, study.id) if study.request.manifolds else ()
    surfaces = [surface.title for surface in results[0][2].surfaces] if results else []
    return FluxTable(variable=plan.variable, surfaces=surfaces, rows=table)


def _classes(value: float, summary: Summary, names: dict[tuple[int, int], str]) -> Iterator[Flux]:
    """A class that any member has on a surface gets a row from every member, so that one sees it vanish."""
    for (k, id), name in sorted(names.items()):
        row = Flux(value=value, of="class", surface=k, id=id, name=name, flux=0, share=0)
        if found := next((each for each in summary.surfaces[k].classes if each.id == id), None):
            measured = {"flux": found.area or 0.0, "flux_interval": found.area_interval}
            yield row.model_copy(update=measured | {"share": found.share, "share_interval": found.share_interval})
        elif summary.surfaces[k].samples:
            yield row


def _manifolds(value: float, study: str) -> Iterator[Flux]:
    for each in Kinds.model_validate_json(process.record.document(study, KINDS_DOCUMENT) or "{}").kinds:
        yield Flux(
            value=value,
            of="kind",
            name=each.kind,
            flux=each.flux.estimate,
            flux_interval=(each.flux.low, each.flux.high),
            share=each.share.estimate,
            share_interval=(each.share.low, each.share.high),
        )
    if orbits := process.record.document(study, ORBITS_DOCUMENT):
        for surface in Orbits.model_validate_json(orbits).dividing_surfaces:
            yield Flux(value=value, of="dividing surface", name=surface.name, flux=surface.flux)
