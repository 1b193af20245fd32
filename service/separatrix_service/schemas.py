"""The bodies of requests and answers, beyond those that the core defines."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import AliasChoices, ConfigDict, Field, model_validator

from separatrix_core.request import MAX_BUDGET, Interval, Name, Number, Physics, StudyRequest, SystemRequest, Value
from separatrix_core.summary import Fates, Summary
from separatrix_service.limits import MAX_POINTS, MAX_SWEEP_VALUES
from separatrix_worker import rows
from separatrix_worker.rows import Status

T = TypeVar("T")

Point = tuple[Number, Number]
Points = Annotated[list[Point], Field(max_length=MAX_POINTS, fail_fast=True)]
SweepValues = Annotated[list[Number], Field(min_length=1, max_length=MAX_SWEEP_VALUES)]

NO_WORKER = "No worker is alive. The study goes on when one starts: run `separatrix worker`."


class Page(Value, Generic[T]):
    """Part of a list, newest first."""

    items: list[T]
    next: str | None
    """The `cursor` of the next page; null on the last."""


class _Standing(Value):
    """What a study has beside its summary."""

    id: str
    status: Status
    progress: float
    """The share of the budget that is spent; 1 once the study has succeeded."""
    waiting: str | None
    """Why an unfinished study cannot go on, if it cannot."""
    error: str | None
    """Why the study failed."""
    request: StudyRequest
    """With every default filled in."""
    sweep: str | None
    """The sweep that the study belongs to."""
    created: datetime
    started: datetime | None
    finished: datetime | None

    @classmethod
    def _of(cls, row: rows.Study, stalled: bool, **summary: Any) -> Self:
        waiting = NO_WORKER if stalled and row.status in rows.UNFINISHED else None
        fields = {name: getattr(row, name) for name in _Standing.model_fields.keys() - {"waiting"}}
        return cls(**summary, **fields, waiting=waiting)


class Study(_Standing, Summary):
    """A study: where it stands, what it has found so far, and what was asked."""

    @classmethod
    def of(cls, row: rows.Study, *, stalled: bool = False) -> Self:
        return cls._of(row, stalled, **dict(row.summary))

    @staticmethod
    def json_of(row: rows.Study, *, stalled: bool = False) -> str:
        """The same as JSON, several times sooner: the stored summary is joined on without being parsed."""
        standing = _Standing._of(row, stalled).model_dump_json()
        return f"{standing[:-1]},{(row.summary_json or row.summary.model_dump_json())[1:]}"


class Extension(Value):
    """More budget for a study that has succeeded."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"budget": 2000}]})

    budget: Annotated[int, Field(strict=True, ge=1, le=MAX_BUDGET)]
    """The new total, counting what is already spent."""
    target_error: Annotated[Number, Field(gt=0, lt=1)] | None = None
    """A new target. Left out, the study keeps a target that it has not yet met."""


class PointsRequest(Value):
    """Points on one surface."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"points": [[0.0, 0.5], [1.57, 99.0]]}]})

    points: Points
    """Each is [q, p]."""


class SurfaceOfStudy(StudyRequest):
    """One surface of a study. Only the physical fields matter, so a study's whole request can be given."""

    surface: Annotated[int, Field(strict=True, ge=0)] = 0
    """An index into `surfaces`."""


class ClassifyRequest(SurfaceOfStudy):
    """A study's physical fields, and points on one of its surfaces. The study's other fields are passed over."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"system": "chesnavich", "energy": 2, "surface": 0, "points": [[0.0, 0.5]]}]}
    )

    points: Points
    """Each is [q, p]."""


class Decisions(Value):
    """The values from which the predictions follow."""

    names: list[str]
    """What each column tells apart."""
    values: list[list[float | None]]
    """A row for each point; its values are null off the shell."""


class Classification(Value):
    """An entry for each point. All three are null off the shell or outside `bounds`."""

    classes: list[int | None]
    """Null too where an integration failed."""
    forward: list[str | None]
    """An exit's name or `return`; an exact fate may also be `timeout` or `failed`. Null if not followed."""
    backward: list[str | None]
    decisions: Decisions | None = None
    """Only on request."""


class TrajectoryRequest(Value):
    """One point."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"point": [0.0, 0.1]}]})

    point: Point
    """[q, p]."""


class ClassName(Value):
    """A class, apart from any surface."""

    id: int
    name: str
    fates: Fates


class Trajectory(Value):
    """One integrated trajectory, from its backward fate to its forward one."""

    true_class: ClassName | None
    """Null if the integration failed."""
    forward: str | None
    backward: str | None
    variables: tuple[str, str, str, str]
    """The columns of `states`: both coordinates, then both momenta."""
    times: list[float]
    """Time 0 is on the surface."""
    states: list[list[float | None]]
    energy_error: float | None


class PreviewRequest(StudyRequest):
    """A study that has not been submitted, and the part of its potential to show."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"system": "henon_heiles", "energy": 0.19}]})

    window: tuple[Interval, Interval] | None = None
    """[low, high] for each coordinate. By default, where trajectories from the surfaces go."""


class PotentialRequest(Value):
    """A system alone, and the part of its potential to show."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"system": "caldera", "window": [[-3, 3], [-3, 3]]}]})

    system: SystemRequest
    window: tuple[Interval, Interval]
    """[low, high] for each coordinate. An angle takes its whole period, and a table no more than it covers."""


class SurfacePreview(Value):
    """The accessible part of one surface."""

    title: str
    axes: tuple[str, str]
    axis_labels: tuple[str, ...]
    area: float
    box: tuple[tuple[float, float], tuple[float, float]]
    """[[q_low, q_high], [p_low, p_high]]."""
    outline: list[list[tuple[float, float]]]
    """A closed ring of [q, p] round each piece."""


class Potential(Value):
    """The least energy at each node of a grid: in a rotating frame, the effective potential."""

    coordinates: tuple[str, str]
    periods: tuple[float | None, ...]
    axes: tuple[list[float], list[float]]
    values: list[list[float | None]]
    """`values[i][j]` is at (`axes[0][i]`, `axes[1][j]`); null where the potential is not defined."""


class Preview(Value):
    """What a study would work on."""

    request: StudyRequest
    """With every default filled in."""
    surfaces: list[SurfacePreview]
    classes: list[ClassName]
    """Every possible class."""
    potential: Potential


class Table(Value):
    """An uploaded table of energies, as it was understood."""

    id: str
    """The value for `system.table`."""
    columns: tuple[str, str] | None
    """The names that the file gave to the two coordinates."""
    shape: tuple[int, int]
    ranges: tuple[tuple[float, float], tuple[float, float]]
    energy_range: tuple[float, float]


class SurfaceSamples(Value):
    """Training points of one surface, thinned so that rare classes keep theirs."""

    total: int
    """Before thinning."""
    points: list[tuple[float, float]]
    classes: list[int]


class ModelDocument(Value):
    """All that is needed to predict on one surface."""

    axes: tuple[str, str]
    """The names of a point's two numbers."""
    model: dict[str, Any]
    """The decision function; `kind` names its form."""
    shell: dict[str, Any]
    """Where it holds."""
    classes: dict[str, Any]


class RegionProperties(Value):
    """A class and its flux."""

    id: int = Field(alias="class")
    name: str
    forward: str | None
    backward: str | None
    area: float
    share: float


class MultiPolygon(Value):
    """Polygons in (q, p): each is its outer ring and then its holes."""

    type: Literal["MultiPolygon"]
    coordinates: list[list[list[tuple[float, float]]]]


class Region(Value):
    """Where the model predicts one class."""

    type: Literal["Feature"]
    properties: RegionProperties
    geometry: MultiPolygon


class Boundaries(Value):
    """GeoJSON with a feature for each class."""

    type: Literal["FeatureCollection"]
    features: list[Region]


class SweepRequest(StudyRequest):
    """A study at each of `energies`, or at one `energy` and each of the `values` of a `parameter`."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"system": "henon_heiles", "energies": [0.18, 0.19, 0.2], "budget": 200}]}
    )

    energy: Number | None = None  # type: ignore[assignment]
    energies: SweepValues | None = None
    parameter: Name | None = None
    values: SweepValues | None = None

    @model_validator(mode="after")
    def _varies_one_thing(self) -> Self:
        given = [name for name in ("energies", "energy", "parameter", "values") if getattr(self, name) is not None]
        if given not in (["energies"], ["energy", "parameter", "values"]):
            raise ValueError(f"got {given}; give `energies` alone, or else `energy`, `parameter` and `values`")
        return self


class Flux(Value):
    """One flux, at one value of a sweep."""

    value: float
    of: Literal["class", "kind", "dividing surface"]
    """Kinds of trajectory and dividing surfaces come with `manifolds`."""
    surface: int | None = None
    id: int | None = Field(default=None, serialization_alias="class", validation_alias=AliasChoices("class", "id"))
    name: str
    flux: float
    """For a class, its area on the surface."""
    flux_interval: tuple[float, float] | None = None
    share: float | None = None
    share_interval: tuple[float, float] | None = None


class FluxTable(Value):
    """What the members of a sweep that have succeeded found."""

    variable: str
    surfaces: list[str]
    """The title of each."""
    rows: list[Flux]


class SweepMember(Value):
    """The study at one value."""

    value: float
    study: str | None
    """Null if it was refused, or has been deleted."""
    status: Status
    error: str | None


class Sweep(Value):
    """Studies that differ in one number."""

    id: str
    status: Status
    """Once every member has finished: `cancelled` if any was, else `succeeded` if any did, else `failed`."""
    progress: float
    waiting: str | None
    variable: str
    """`energy`, or the parameter's name."""
    members: list[SweepMember]
    created: datetime


def as_physics(request: Physics) -> Physics:
    """The physical fields alone."""
    return Physics.model_construct(**{name: getattr(request, name) for name in Physics.model_fields})


def as_study(request: StudyRequest, **changes: Any) -> StudyRequest:
    """A study's fields alone, with some replaced."""
    return StudyRequest(**{name: getattr(request, name) for name in StudyRequest.model_fields} | changes)
