"""A request from a file and flags."""

import json
import re
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from separatrix.errors import InputError
from separatrix_service.spreadsheet import decode

TABLE_ID = re.compile(r"[0-9a-f]{32}")


def read_file(path: Path) -> dict[str, Any]:
    """TOML, JSON, or the request in a study's archive. A `table` may be a CSV file's path, relative to this file."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                text = decode(archive.read("request.json"))
        else:
            text = decode(path.read_bytes())
        request: dict[str, Any] = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(str(path), f"{error}; give a request as TOML or JSON, or a study's archive") from None
    system = request.get("system")
    if isinstance(system, dict) and isinstance(table := system.get("table"), str) and not TABLE_ID.fullmatch(table):
        system["table"] = path.parent / Path(table).expanduser()
    return request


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
    exits: Sequence[str] | None,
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
    own |= {name: _split(names) for name, names in (("coordinates", coordinates), ("momenta", momenta)) if names}
    if "name" not in own and isinstance(own.get("coordinates"), list):
        own.setdefault("momenta", [f"p_{name}" for name in own["coordinates"]])
    for field, flag, pairs in (("parameters", "--parameter", parameters), ("periods", "--period", periods)):
        if pairs:
            own[field] = own.get(field, {}) | {name: _number(value) for name, value in _pairs(flag, pairs).items()}
    result["system"] = own["name"] if list(own) == ["name"] else own

    if surfaces:
        result["surfaces"] = [_surface(each) for listed in surfaces for each in _split(listed)]
    if exits:
        result["exits"] = _pairs("--exit", exits)
    if energies:
        if plain["energy"] is None:
            result.pop("energy", None)
        result["energies"] = list(map(_number, _split(energies)))
    if sweep:
        ((name, values),) = _pairs("--sweep", [sweep]).items()
        result |= {"parameter": name, "values": list(map(_number, _split(values)))}
    if not {"energy", "energies"} & set(result):
        raise InputError("energy", "none is given; add --energy, or give a file that has it")
    return result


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
