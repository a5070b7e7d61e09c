"""The process that compiles one form, and times it when it is told to."""

import os
import statistics
import sys
import time
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np

from .cases import CASES, Job
from .compilers import COMPILERS, Compiled, Form
from .program import Array

WARM_UP_RUNS, RUNS, FEWEST_RUNS = 8, 48, 5
# Long runs vary little, so fewer of them will do.
WARM_UP_SECONDS, SECONDS = 0.05, 0.2
SAMPLE_LENGTH = 2**16


class Ready(NamedTuple):
    device: str
    steps: int
    total: float
    sample: Array  # These elements of the result are compared between forms.


def work(job: Job, device: str, pipe: Connection) -> None:
    """Sends `Ready`, waits for a word, and sends the µs of a run. A failure sends its text instead."""
    # A group of its own lets the compilers that it starts be paused and ended with it.
    os.setpgid(0, 0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        program = CASES[job.case].make()
        compiled = COMPILERS[job.framework](program, Form.parse(job.form), device)
        # A second run shows that the reset leaves nothing of the first.
        for _ in range(2):
            time_one(compiled)
        found = np.concatenate([program.finish(it).ravel() for it in compiled.result()])
        sample = found[:: len(found) // SAMPLE_LENGTH | 1].astype(np.float64)
        pipe.send(Ready(compiled.device, program.steps, float(found.sum(dtype=np.float64)), sample))
        pipe.recv()
        time_several(compiled, WARM_UP_RUNS, WARM_UP_SECONDS)
        pipe.send(statistics.median(time_several(compiled, RUNS, SECONDS)) * 1e6)
    except Exception as error:
        pipe.send(f"{type(error).__name__}: {error}")
    # Taking a context down would disturb the next timing, so the parent chooses the moment.
    pipe.poll(None)


def time_one(compiled: Compiled) -> float:
    compiled.reset()
    start = time.perf_counter()
    compiled.run()
    return time.perf_counter() - start


def time_several(compiled: Compiled, runs: int, seconds: float) -> list[float]:
    samples = [time_one(compiled) for _ in range(FEWEST_RUNS)]
    while len(samples) < runs and sum(samples) < seconds:
        samples.append(time_one(compiled))
    return samples
