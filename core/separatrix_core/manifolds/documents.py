"""The two jobs of a study with `manifolds`, each of which gives documents."""

from collections.abc import Mapping

from separatrix_core.dynamics.chesnavich import CHESNAVICH
from separatrix_core.dynamics.orbits.roaming import dividing_surface
from separatrix_core.dynamics.problem import Problem
from separatrix_core.errors import InputError
from separatrix_core.manifolds import results
from separatrix_core.manifolds.comparison import Judge
from separatrix_core.manifolds.islands import Manifolds
from separatrix_core.manifolds.kinds import FLUX_TRAJECTORIES, Sorter
from separatrix_core.manifolds.survey import survey
from separatrix_core.predictor import Predictor
from separatrix_core.request import OrbitSection, StudyRequest, Value

MIDDLE = OrbitSection(orbit="middle")


def manifold_documents(problem: Problem, request: StudyRequest, models: Mapping[int, Predictor]) -> dict[str, bytes]:
    """The orbits, their dividing surfaces, and the islands on each surface beside its model."""
    found = survey(problem, request.orbits)
    surfaces = list(problem.surfaces)
    middle = next((k for k, each in enumerate(request.surfaces or ()) if each == MIDDLE), None)
    if middle is None and any(each.family == "middle" for each in found.bottlenecks):
        try:
            surfaces.append(dividing_surface(problem.system, problem.energy, "middle", "surfaces"))
            middle = len(surfaces) - 1
        except InputError:
            pass  # The orbit is no curve r = R(θ), as the kinds' document says.
    manifolds = Manifolds(problem=problem, request=request, bottlenecks=found.bottlenecks, surfaces=surfaces)
    documents: dict[str, Value] = {
        results.ORBITS_DOCUMENT: found.describe(),
        results.DIVIDING_SURFACES_DOCUMENT: found.meshes(problem.energy),
    }
    for k, surface in enumerate(surfaces):
        studied = k < len(problem.surfaces)
        judge = Judge(problem=problem, surface=k, predictor=models.get(k), request=request) if studied else None
        islands = manifolds.cut(surface, judge)
        if studied:
            documents[results.islands_document(k)] = islands
        if k == middle:
            documents[results.islands_document("middle")] = islands
    return {name: document.model_dump_json().encode() for name, document in documents.items()}


def kind_documents(problem: Problem, request: StudyRequest) -> dict[str, bytes]:
    """Each kind's flux, and the kinds within each class. Only Chesnavich's model has them."""
    if problem.system.definition is not CHESNAVICH:
        return {}
    try:
        sorter = Sorter(problem)
    except InputError as error:
        kinds = results.Kinds(kinds=[], trajectories=0, surfaces=[], unavailable=error.message)
    else:
        count = max(FLUX_TRAJECTORIES, request.audit or 0)
        surfaces = [sorter.classes(k, request.seed) for k in range(len(problem.surfaces))]
        kinds = results.Kinds(kinds=sorter.fluxes(request.seed, count), trajectories=count, surfaces=surfaces)
    return {results.KINDS_DOCUMENT: kinds.model_dump_json().encode()}
