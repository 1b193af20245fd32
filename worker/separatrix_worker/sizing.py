"""Where a round's jobs run, and in batches of what size, by their measured cost. Results never depend on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from separatrix_core.arrays import Arrays
from separatrix_core.jobs import Job

HANDOVER_SECONDS = 0.03
"""About what it costs to send a round out and gather it again."""
SHORTEST_BATCH, LONGEST_BATCH = 0.04, 0.5
"""Seconds. Shorter batches are mostly bookkeeping; longer ones keep other studies waiting."""
BATCHES_PER_SLOT = 4
"""Several batches a process even out the differences between trajectories."""
FORMULA_SECONDS, PLUGIN_SECONDS, FIT_SECONDS = 5e-6, 1.0, 2e-3
"""Guesses at a trajectory and at a first fit, until they have been measured."""

Costs = Mapping[str, float]
"""Measured seconds by kind of job: for one trajectory if the kind integrates, and otherwise for one job."""


def weight(job: Job) -> int:
    return job.rows or 1


def estimate(job: Job, costs: Costs, *, costly: bool) -> float:
    """The seconds that a job will take."""
    if job.rows:
        guess = PLUGIN_SECONDS if costly else FORMULA_SECONDS
    else:
        guess = FIT_SECONDS if job.kind == "fit" else LONGEST_BATCH
    return weight(job) * costs.get(job.kind, guess)


def measured(costs: Costs, jobs: Sequence[Job], seconds: float) -> Costs:
    """The costs once jobs of one kind have taken so long. Half the past is forgotten, as fits grow with the study."""
    kind, each = jobs[0].kind, seconds / sum(map(weight, jobs))
    return {**costs, kind: (each + costs.get(kind, each)) / 2}


def worth_sending(jobs: Sequence[Job], seconds: float, *, idle: int) -> bool:
    """Whether jobs that take so long should become batches, when `idle` other processes could help."""
    ways = sum(map(weight, jobs))
    saved = seconds * (1 - 1 / min(ways, idle + 1))
    return ways > 1 and (saved > HANDOVER_SECONDS or seconds > LONGEST_BATCH)


@dataclass(frozen=True)
class Batch:
    """Jobs, or parts of jobs, of one kind, which one process runs in order."""

    kind: str
    jobs: Sequence[Arrays]


def batches(jobs: Sequence[Job], seconds: Sequence[float], *, slots: int) -> tuple[list[Batch], list[int]]:
    """Split long jobs and gather short ones, keeping their order. Also returns each job's number of parts."""
    total, slots = sum(seconds), max(slots, 1)
    waves = max(math.ceil(total / slots / LONGEST_BATCH), min(BATCHES_PER_SLOT, int(total / slots / SHORTEST_BATCH)), 1)
    size = max(total / slots / waves, SHORTEST_BATCH)
    split = [job.split(round(cost / size)) for job, cost in zip(jobs, seconds, strict=True)]
    parts = [(part, cost / len(each)) for each, cost in zip(split, seconds, strict=True) for part in each]
    made = []
    for kind, run in groupby(parts, key=lambda pair: pair[0].kind):
        filled = math.inf
        for part, cost in run:
            if filled + cost / 2 > size:
                gathered: list[Arrays] = []
                made.append(Batch(kind, gathered))
                filled = 0
            gathered.append(part.arrays)
            filled += cost
    return made, [len(each) for each in split]
