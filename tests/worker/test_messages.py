import json
from datetime import UTC, datetime
from multiprocessing import Pipe

import pytest

from separatrix_core.errors import InputError
from separatrix_core.request import StudyRequest
from separatrix_worker import messages, rows
from separatrix_worker.settings import Settings


@pytest.fixture
def ends():
    near, far = Pipe()
    with near, far:
        yield near, far


def test_values_arrive_as_they_left(ends):
    request = StudyRequest(energy=0.1 + 0.2, exits={"$kind": "os:system"}, seed=2**63 - 1)
    settings = Settings(database_url="postgresql://user:hidden@localhost/name")
    sweep = rows.Sweep(id="a", spec="\ud800", members=[None], created=datetime.now(UTC))
    messages.send(ends[0], [b"\0", request, {"nested": [b"1", settings]}, sweep, InputError("field", "why")])
    *values, error = messages.receive(ends[1])
    assert values == [b"\0", request, {"nested": [b"1", settings]}, sweep]
    assert (type(error), str(error)) == (InputError, "field: why")
    assert "hidden" not in settings.model_dump_json()


def test_other_classes_are_refused_at_both_ends(ends):
    with pytest.raises(TypeError, match="cannot hold"):
        messages.send(ends[0], KeyError())
    ends[0].send_bytes(json.dumps({"$kind": "builtins:KeyError", "content": []}).encode())
    with pytest.raises(TypeError, match="cannot hold"):
        messages.receive(ends[1])
