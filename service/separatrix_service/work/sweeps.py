"""A sweep's members, and their flux as a table and a figure."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel

from separatrix_core.request import NamedSystem, StudyRequest
from separatrix_core.summary import Summary
from separatrix_service import schemas
from separatrix_service.spreadsheet import Column, Labels, write_csv
from separatrix_service.work.exports import FigureFormat
from separatrix_worker import rows

DELETED = "This study has been deleted."


class Plan(BaseModel):
    """What the record keeps of a sweep, beside its studies."""

    variable: str
    values: list[float]
    refusals: list[str | None]


def member(request: schemas.SweepRequest, value: float) -> StudyRequest:
    if request.parameter is None:
        return schemas.as_study(request, energy=value)
    system = NamedSystem(name=request.system) if isinstance(request.system, str) else request.system
    parameters = {**system.parameters, request.parameter: value}
    return schemas.as_study(request, system=system.model_copy(update={"parameters": parameters}))


def describe(row: rows.Sweep, *, stalled: bool = False) -> schemas.Sweep:
    plan = Plan.model_validate_json(row.spec)
    members = [
        schemas.SweepMember(value=value, study=study.id, status=study.status, error=study.error)
        if study
        else schemas.SweepMember(
            value=value, study=None, status="failed" if refusal else "cancelled", error=refusal or DELETED
        )
        for value, refusal, study in zip(plan.values, plan.refusals, row.members, strict=True)
    ]
    studies = [schemas.Study.of(study) for study in row.members if study]
    succeeded = [
        (value, study.summary)
        for value, study in zip(plan.values, row.members, strict=True)
        if study and study.summary and study.status == "succeeded"
    ]
    status = _status({study.status for study in studies})
    return schemas.Sweep(
        id=row.id,
        status=status,
        progress=1 - sum(1 - each.progress for each in studies if each.status in rows.UNFINISHED) / (len(studies) or 1),
        waiting=schemas.NO_WORKER if stalled and status in rows.UNFINISHED else None,
        variable=plan.variable,
        members=members,
        surfaces=[surface.title for surface in succeeded[0][1].surfaces] if succeeded else [],
        flux=_flux(succeeded),
        created=row.created,
    )


def _status(statuses: set[rows.Status]) -> rows.Status:
    if statuses & set(rows.UNFINISHED):
        return "queued" if statuses == {"queued"} else "running"
    return "cancelled" if "cancelled" in statuses else "succeeded" if "succeeded" in statuses else "failed"


def _flux(results: list[tuple[float, Summary]]) -> list[schemas.Flux]:
    """A class that any member has on a surface gets a row from every member, so that one sees it vanish."""
    found = [
        {(k, each.id): each for k, surface in enumerate(summary.surfaces) for each in surface.classes}
        for _, summary in results
    ]
    names = {key: each.name for classes in found for key, each in classes.items()}
    table = []
    for (value, summary), classes in zip(results, found, strict=True):
        for (k, id), name in sorted(names.items()):
            if summary.surfaces[k].samples:
                each = classes.get((k, id))
                row = {"value": value, "surface": k, "class": id, "name": name}
                row |= {field: getattr(each, field, None) or 0 for field in ("area", "share")}
                row |= {field: getattr(each, field, None) for field in ("area_interval", "share_interval")}
                table.append(schemas.Flux.model_validate(row))
    return table


def flux_csv(sweep: schemas.Sweep) -> Iterator[bytes]:
    columns: dict[str, Column] = {
        "value": np.array([row.value for row in sweep.flux]),
        "surface": np.array([row.surface for row in sweep.flux]),
        "class": np.array([row.id for row in sweep.flux]),
        "name": Labels(np.arange(len(sweep.flux)), [row.name for row in sweep.flux]),
    }
    for measure in ("area", "share"):
        intervals = np.reshape([getattr(row, f"{measure}_interval") or (np.nan,) * 2 for row in sweep.flux], (-1, 2))
        columns[measure] = np.array([getattr(row, measure) for row in sweep.flux])
        columns |= {f"{measure}_low": intervals[:, 0], f"{measure}_high": intervals[:, 1]}
    yield from write_csv(columns)


def plot(sweep: schemas.Sweep, format: FigureFormat) -> Iterator[bytes]:
    """A panel for each surface, with each class's flux and its 95% interval."""
    from matplotlib.figure import Figure

    from separatrix_core.figure import PANEL_INCHES, colour, save

    columns = math.ceil(math.sqrt(len(sweep.surfaces)))
    shape = math.ceil(len(sweep.surfaces) / columns), columns
    names = dict(sorted((row.id, row.name) for row in sweep.flux))
    height = PANEL_INCHES[1] * shape[0] + 0.17 * math.ceil(len(names) / columns)
    figure, lines = Figure((PANEL_INCHES[0] * columns, height), layout="constrained"), {}
    for k, title in enumerate(sweep.surfaces):
        axes = figure.add_subplot(*shape, k + 1)
        for id in names:
            if series := sorted((row for row in sweep.flux if (row.surface, row.id) == (k, id)), key=lambda r: r.value):
                values = [row.value for row in series]
                low, high = np.transpose([row.area_interval or (row.area, row.area) for row in series])
                style: dict[str, Any] = {
                    "color": colour(id),
                    "marker": "osD^v"[(id - 1) % 5],
                    "markersize": 3,
                    "linewidth": 1,
                }
                (lines[id],) = axes.plot(values, [row.area for row in series], **style)
                axes.fill_between(values, low, high, color=colour(id), alpha=0.25, linewidth=0)
        axes.set_title(title, parse_math=False, fontsize=9.5)
        axes.set_xlabel(sweep.variable, parse_math=False, fontsize=9.5)
        axes.set_ylabel("flux (area on the surface)", fontsize=9.5)
        axes.tick_params(labelsize=8)
    labels = [f"{id}  {name}" for id, name in names.items()]
    legend = figure.legend(
        [lines[id] for id in names], labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=8
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    yield save(figure, format)
