"""Classes of the points in a CSV file."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from separatrix.commands.session import Where, say, show_json, writable
from separatrix.errors import InputError
from separatrix.points import Names, Outcomes
from separatrix_core.arrays import Floats
from separatrix_service.spreadsheet import Column, Labels, read_points, write_csv

Decisions = dict[str, Floats]


def predict(
    source: str,
    file: Path,
    where: Where,
    *,
    surface: int | None,
    exact: bool,
    decisions: bool,
    output: Path | None,
    json: bool,
) -> None:
    """`source` is a study's id, or a saved model or archive."""
    if exact and decisions:
        raise InputError("--decisions", "exact fates have no decision values; leave out one of the two")
    if output and (writable(output).exists() and any(output.samefile(p) for p in (file, Path(source)) if p.exists())):
        raise InputError("--output", f"{str(output)!r} is an input; give another file")
    content = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    if source.isalnum() and not Path(source).is_file():
        points, outcomes, values = _by_service(source, content, where, surface, exact=exact, decisions=decisions)
    elif exact:
        raise InputError("--exact", f"{source!r} is a file, which can only predict; give a study's id")
    else:
        points, outcomes, values = _by_file(source, content, surface, decisions=decisions)

    if json:
        _write_json(outcomes, values, output)
    else:
        _write_csv(points, outcomes, values, output)
    sys.stdout.flush()
    if unclassed := np.count_nonzero(outcomes.classes == 0):
        causes = "off the shell or outside the bounds" + ", or failed to integrate" * exact
        say(f"{unclassed:,} of {len(points):,} points have no class: they are {causes}.")


def _by_service(
    id: str, content: bytes, where: Where, surface: int | None, *, exact: bool, decisions: bool
) -> tuple[Floats, Outcomes, Decisions]:
    with where.connect() as client:
        study = client.study(id)
        index = study._index(surface)
        points = read_points(content, (study.surfaces or client.preview(study.request).surfaces)[index].axes)
        outcomes = study.classify(points, index) if exact else study.predict_fates(points, index)
        if not decisions:
            return points, outcomes, {}
        return points, outcomes, _named(study.model(index).decisions, study.decision_function(points, index))


def _by_file(path: str, content: bytes, surface: int | None, *, decisions: bool) -> tuple[Floats, Outcomes, Decisions]:
    from separatrix.offline import load_model

    model = load_model(path, surface)
    points = read_points(content, model.axes)
    ids = model.predict(points)
    forward, backward = (np.array(names, dtype=object) for names in model.fates(ids))
    values = _named(model.decisions, model.decision_function(points)) if decisions else {}
    return points, Outcomes(classes=ids, forward=forward, backward=backward), values


def _named(names: Sequence[str], values: Floats) -> Decisions:
    return dict(zip(names, values.T, strict=True))


def _write_json(outcomes: Outcomes, values: Decisions, output: Path | None) -> None:
    """In the shape of the service's own answer."""
    answer: dict[str, object] = {"classes": [id or None for id in outcomes.classes.tolist()]}
    answer |= {"forward": outcomes.forward.tolist(), "backward": outcomes.backward.tolist()}
    if values:
        answer["decisions"] = {"names": list(values), "values": np.stack(list(values.values()), axis=1).copy()}
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as stream:
        show_json(answer, stream)


def _write_csv(points: Floats, outcomes: Outcomes, values: Decisions, output: Path | None) -> None:
    ids = Labels(outcomes.classes, [None, *range(1, outcomes.classes.max(initial=0) + 1)])
    columns: dict[str, Column] = {"q": points[:, 0], "p": points[:, 1], "class": ids}
    columns |= {"forward": _labels(outcomes.forward), "backward": _labels(outcomes.backward)}
    columns |= {f"decision {name}": column for name, column in values.items()}
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as stream:
        stream.writelines(write_csv(columns))


def _labels(names: Names) -> Labels:
    listed = names.tolist()
    codes = {name: code for code, name in enumerate(set(listed))}
    return Labels(np.fromiter(map(codes.__getitem__, listed), np.intp, len(listed)), list(codes))
