"""Store a study for every later version to open: `python -m tests.worker.store_study`.

Run it once for each release. The files of earlier releases are never written again.
"""

import lzma
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
import orjson

from separatrix_core.dynamics.resolve import resolve
from separatrix_core.predictor import Predictor
from separatrix_core.request import StudyRequest
from separatrix_core.summary import model_document
from separatrix_worker.nursery import Nursery
from separatrix_worker.runner import running
from separatrix_worker.settings import Settings
from tests.servers import wait_for

DIRECTORY = Path(__file__).with_name("stored")
POINTS = np.stack(np.meshgrid(np.linspace(-3, 3, 13), np.linspace(-3, 3, 9)), axis=-1).reshape(-1, 2)


def facts(record, id):
    """What a study must still say when a later version opens it."""
    study, samples = record.get(id), record.samples(id)
    predictor = Predictor.loads(record.document(id, model_document(study.summary.round, 0)))
    return {
        "status": study.status,
        "trajectories": study.summary.trajectories,
        "areas": [each.area for each in study.summary.classes],
        "points": samples.points[:20].tolist(),
        "fates": samples.fates.ravel().tolist(),
        "predictions": predictor.predict(POINTS).tolist(),
    }


def main():
    stem = f"{DIRECTORY}/{version('separatrix')}"
    DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        settings = Settings(data_dir=directory, database_url=None, broker_url=None, concurrency=1)
        with closing(Nursery()) as nursery, running(settings, nursery) as record:
            ids = [
                record.submit(resolve(StudyRequest(energy=2.0, surfaces=[3.0], budget=50, audit=100, strategy=name))).id
                for name in ("adaptive", "paper")
            ]
            wait_for(lambda: all(record.get(id).finished for id in ids))
            Path(f"{stem}.json").write_bytes(orjson.dumps({id: facts(record, id) for id in ids}))
        with closing(sqlite3.connect(Path(directory, "record.sqlite"))) as connection:
            connection.execute("VACUUM INTO ?", [f"{directory}/copy"])
        Path(f"{stem}.sqlite.xz").write_bytes(lzma.compress(Path(directory, "copy").read_bytes()))


if __name__ == "__main__":
    main()
