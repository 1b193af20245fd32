import math

import pytest

from tests.service.api import FORMULA, SMALL, get, ok, post, refusal, run, submit, table

STUDY = {name: value for name, value in SMALL.items() if name != "energy"}


def test_a_sweep_gives_flux_against_energy_and_spares_the_rest_when_one_fails(api):
    url = run(api, STUDY | {"energies": [0.1, -1, 0.2], "budget": 200, "audit": 2000}, "/v1/sweeps")
    low, refused, high = get(api, url)["members"]
    assert (refused["status"], refused["study"]) == ("failed", None)
    assert "empty" in refused["error"]
    assert get(api, f"/v1/studies/{high['study']}")["request"]["energy"] == 0.2

    rows = get(api, f"{url}/flux")["rows"]
    flux = {(row["value"], row["name"]): row["flux"] for row in rows}
    # Nothing escapes below the saddles. Above them, an island's area is the action of its saddle's orbit.
    assert (flux[0.1, "top"], flux[0.1, "return"]) == pytest.approx((0, 2 * math.pi * 0.1), abs=1e-3)
    assert flux[0.2, "top"] == pytest.approx(0.1206909, rel=0.2)
    spreadsheet = table(api.get(f"{url}/flux.csv"))
    assert [(int(row["class"]), float(row["flux"])) for row in spreadsheet] == [(r["class"], r["flux"]) for r in rows]
    assert ok(api.get(f"{url}/plot.png")).content.startswith(b"\x89PNG")

    assert api.delete(url).status_code == 204
    refusal(api.get(f"/v1/studies/{low['study']}"), 404)


def test_a_sweep_over_a_parameter_can_be_listed_and_cancelled(api):
    url = submit(api, FORMULA | {"parameter": "c", "values": [0.3, 0.35], "budget": 2_000_000}, "/v1/sweeps")
    assert "no member" in refusal(api.get(f"{url}/plot.svg"), 409)
    sweep = post(api, f"{url}/cancel")
    assert (sweep["status"], sweep["variable"]) == ("cancelled", "c")
    assert get(api, "/v1/sweeps", limit=1)["items"] == [sweep]
    requests = [get(api, f"/v1/studies/{each['study']}")["request"] for each in sweep["members"]]
    assert [each["system"]["parameters"] for each in requests] == [{"c": 0.3}, {"c": 0.35}]
    assert table(api.get(f"{url}/flux.csv")) == []


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (STUDY | {"energies": [-1, -2]}, "empty"),
        (SMALL | {"energies": [0.2]}, "`energies` alone"),
        (SMALL | {"parameter": "nope", "values": [1]}, "no parameter 'nope'"),
        (FORMULA | {"parameter": "nope", "values": [1]}, "no parameter 'nope'"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused(api, body, words):
    assert words in refusal(api.post("/v1/sweeps", json=body), 422)
