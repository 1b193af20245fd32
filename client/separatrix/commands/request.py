"""A request from a file and flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from separatrix.errors import InputError, InvalidRequest
from separatrix.saved import read_request

FLAGS = {
    "bounds": "--bounds Q_LOW,Q_HIGH,P_LOW,P_HIGH",
    "^surfaces": "--surface y=0",
    "^exits": "--exit 'top=y > 10'",
    "^system.coordinates": "--coordinates x,y",
    "declare it|did you mean 'p_": "--coordinates x,y --momenta px,py --parameter a=1,b=2",
}
"""By the words of a refusal, the flags that answer it. The service's own remedies are written for JSON."""


@contextmanager
def hinting_at_flags() -> Iterator[None]:
    try:
        yield
    except InvalidRequest as error:
        if flags := next((flags for words, flags in FLAGS.items() if re.search(words, str(error))), None):
            error.add_note(f"As a flag, that is written like this: {flags}")
        raise


def read_file(path: Path | None) -> dict[str, Any]:
    if path and not path.exists():
        remedy = "a system's name goes after --system, and a list has commas, as in --surfaces 3,4"
        raise InputError(str(path), f"there is no such file; {remedy}")
    return read_request(path) if path else {}


def with_flags(
    request: Mapping[str, Any],
    *,
    system: str | None,
    hamiltonian: str | None,
    table: Path | None,
    kinetic: str | None,
    coordinates: str | None,
    momenta: str | None,
    parameters: Sequence[str] | None,
    periods: Sequence[str] | None,
    surfaces: Sequence[str] | None,
    bounds: str | None,
    exits: Sequence[str] | None,
    islands: int | None,
    energies: str | None,
    sweep: str | None,
    **plain: Any,
) -> dict[str, Any]:
    """Flags replace a file's fields, except that parameters and periods are set one by one."""
    result = dict(request) | {name: value for name, value in plain.items() if value is not None}
    if sum(each is not None for each in (system, hamiltonian, table)) > 1:
        raise InputError("--system", "give only one of --system, --hamiltonian and --table")

    own = result.get("system", "chesnavich") if system is None else system
    own = dict(own) if isinstance(own, Mapping) else {"name": own}
    if hamiltonian or table:
        replaced = ("hamiltonian", "table", "name") + ("kinetic",) * bool(hamiltonian)
        own = {} if "name" in own else {name: value for name, value in own.items() if name not in replaced}
    given = {"hamiltonian": hamiltonian, "table": table, "kinetic": kinetic}
    own |= {name: value for name, value in given.items() if value}
    own |= {
        name: names.replace(",", " ").split()
        for name, names in (("coordinates", coordinates), ("momenta", momenta))
        if names
    }
    for field, flag, pairs in (("parameters", "--parameter", parameters), ("periods", "--period", periods)):
        if pairs:
            values = _pairs(flag, [each for listed in pairs for each in _split(listed)])
            own[field] = _table_of(field, own, "system.") | {name: _number(value) for name, value in values.items()}
    result["system"] = own["name"] if list(own) == ["name"] else own

    if surfaces:
        result["surfaces"] = [_surface(each) for listed in surfaces for each in _split(listed)]
    if bounds:
        result["surfaces"] = _bounded(result.get("surfaces"), bounds)
    if exits:
        result["exits"] = _pairs("--exit", exits)
    if islands:
        result["manifolds"] = plain["manifolds"] is not False
        result["islands"] = _table_of("islands", result) | {"order": islands}
    if energies:
        if plain["energy"] is None:
            result.pop("energy", None)
        result["energies"] = list(map(_number, _split(energies)))
    if sweep:
        ((name, listed),) = _pairs("--sweep", [sweep]).items()
        result |= {"parameter": name, "values": list(map(_number, _split(listed)))}
    if not {"energy", "energies"} & set(result):
        raise InputError("energy", "none is given; add --energy, or give a file that has it")
    return result


def _table_of(field: str, owner: Mapping[str, Any], place: str = "") -> dict[str, Any]:
    if not isinstance(values := owner.get(field, {}), dict):
        raise InputError(place + field, f"got {values!r:.60}; give names and their values")
    return values


def _bounded(surfaces: object, bounds: str) -> list[dict[str, Any]]:
    if len(ends := list(map(_number, _split(bounds)))) != 4:
        raise InputError("--bounds", f"got {bounds!r}; give four numbers: Q_LOW,Q_HIGH,P_LOW,P_HIGH")
    if not isinstance(surfaces, list) or not all(isinstance(each, dict) for each in surfaces):
        raise InputError("--bounds", "it needs surfaces that name their coordinate, as --surface y=0 does")
    return [each | {"bounds": [ends[:2], ends[2:]]} for each in surfaces]


def _split(listed: str) -> list[str]:
    return [each.strip() for each in listed.split(",")]


def _number(text: str) -> float | str:
    """What is no number goes on as text, for the service to read or refuse."""
    with suppress(ValueError):
        return float(text)
    return text


def _pairs(flag: str, given: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        if not (match := re.fullmatch(r"\s*([^=<>]+?)\s*=\s*(.+)", text, re.DOTALL)):
            example = {"--exit": "'top=y > 10'", "--sweep": "a=1,2,3", "--period": "theta=2*pi"}.get(flag, "a=2")
            raise InputError(flag, f"got {text!r}; give NAME=VALUE, such as {example}")
        if match[1] in pairs:
            raise InputError(flag, f"{match[1]!r} is given twice; give each name once")
        pairs[match[1]] = match[2]
    return pairs


def _surface(text: str) -> Any:
    coordinate, equals, value = text.partition("=")
    return {"coordinate": coordinate.strip(), "value": _number(value)} if equals else _number(text)
