"""Requests and shorthands that the service's tests share."""

import csv
import io

import httpx
import numpy as np

from tests.servers import PATIENCE, wait_for

PAPER = {"system": "chesnavich", "energy": 2.0, "surfaces": [3, 4], "budget": 150, "audit": 1000}
SMALL = {"system": "henon_heiles", "energy": 0.19, "directions": "forward", "budget": 40, "audit": 0}
ENDLESS = SMALL | {"budget": 2_000_000}
FORMULA = {
    "system": {
        "hamiltonian": "(p_x^2 + p_y^2 + x^2 + y^2)/2 + x^2*y - c*y^3",
        "coordinates": ["x", "y"],
        "momenta": ["p_x", "p_y"],
        "parameters": {"c": 1 / 3},
    },
    "energy": 0.19,
    "surfaces": [{"coordinate": "y", "value": 0}],
    "exits": {"left": "x < -1.25", "right": "x > 1.25", "top": "y > 1.25"},
    "directions": "forward",
    "budget": 40,
    "audit": 0,
}
JSON, CSV, NPY = ({"Content-Type": each} for each in ("application/json", "text/csv", "application/x-npy"))


def client(server, **options):
    return httpx.Client(base_url=server.url, timeout=PATIENCE, trust_env=False, **options)


def ok(response):
    assert response.is_success, response.text
    return response


def get(api, url, **params):
    return ok(api.get(url, params=params)).json()


def post(api, url, body=None, **params):
    return ok(api.post(url, json=body, params=params)).json()


def submit(api, body, path="/v1/studies"):
    response = api.post(path, json=body)
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def finish(api, url):
    wait_for(lambda: get(api, url)["status"] not in ("queued", "running"), url)
    assert get(api, url)["status"] == "succeeded", get(api, url)
    return url


def run(api, body, path="/v1/studies"):
    return finish(api, submit(api, body, path))


def refusal(response, status):
    """The `detail` of a problem with that status."""
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json"), (
        response.text
    )
    assert response.json()["status"] == status
    return response.json()["detail"]


def table(response):
    return list(csv.DictReader(io.StringIO(ok(response).text)))


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()
