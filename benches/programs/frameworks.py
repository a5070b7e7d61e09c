"""The programs of this benchmark in JAX and in PyTorch, on CUDA GPU 0.

    python3 benches/programs/frameworks.py [FILTER ...] [--jobs N] [--deadline SECONDS] [--json]

Each framework compiles a program in several forms, and the fastest counts. A form is named `WAY/PIECES`.
The way is one of writing the program, since the better one depends on the compiler. The pieces are:

    whole   The run is unrolled and compiled as one, so that fusion may cross steps and drop dead sums.
    by-N    Fusion stays inside N steps.
    loop    JAX keeps the run as a loop.

With `/tuned` after that, PyTorch also searches for each kernel's best configuration.

Each form is compiled in a process of its own. When it is ready, the other processes are paused while it is
timed, and its figure goes to standard error. The fastest forms go to standard output at the end. Searches
of several processes share the GPU, so `--jobs 1` gives them the steadiest measurements.

JAX is given its state by donation, and PyTorch replays a run as one CUDA graph. As in the Rust
benchmark, `us` is the median time of a run from submission to completion, after an untimed reset, and
the table shows µs a step. The data are the same too, so `sum` should be close to what `--verify`
prints there. All forms must agree on the result. `--device cpu` is for checking this script.
"""

import argparse
import json
import os
import signal
import sys
from importlib.util import find_spec

import numpy as np

from peers.cases import CASES, Job, jobs
from peers.pool import Outcome, Timed, run_all

TOLERANCE = 1e-4
VARIANTS = {"jax": "jax", "torch": "pytorch"}


def note(job: Job, text: str) -> None:
    print(f"{job.case:16}{VARIANTS[job.framework]:9}{job.form:22}{text}", file=sys.stderr, flush=True)


def distance(found: Timed, expected: Timed) -> float:
    a, b = found.ready.sample, expected.ready.sample
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


class Results:
    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs
        self.outcomes: dict[Job, Outcome] = {}

    def add(self, job: Job, outcome: Outcome) -> None:
        self.outcomes[job] = outcome
        if isinstance(outcome, str):
            return note(job, f"error: {outcome}")
        ready, us, seconds = outcome
        note(job, f"{us / ready.steps:10.3f} µs a step, sum {ready.total:.6e}, after {seconds:.0f} s")

    def timed(self, case: str) -> dict[Job, Timed]:
        outcomes = self.outcomes.items()
        return {job: it for job, it in outcomes if job.case == case and isinstance(it, Timed)}

    def reject_strays(self, case: str) -> None:
        """Fails the forms that differ from the result that most forms agree on."""
        timed = self.timed(case)

        def support(expected: Timed) -> int:
            return sum(distance(it, expected) <= TOLERANCE for it in timed.values())

        for job, it in timed.items():
            error = distance(it, max(timed.values(), key=support))
            if not error <= TOLERANCE:
                self.add(job, f"the result is off by {error:.1e}")

    def print_best(self, case: str, framework: str, as_json: bool) -> bool:
        """Returns whether any form has given a time."""
        own = [job for job in self.jobs if (job.case, job.framework) == (case, framework)]
        timed = {job.form: it for job, it in self.timed(case).items() if job in own}
        if not timed:
            return False
        form, (ready, us, _) = min(timed.items(), key=lambda it: it[1].us)
        variant, per_step = VARIANTS[framework], us / ready.steps
        row = {
            "case": case,
            "variant": variant,
            "device": ready.device,
            "us": us,
            "us_per_step": per_step,
            "sum": ready.total,
            "form": form,
            "forms_us": {form: it.us for form, it in timed.items()},
            "failed": [job.form for job in own if isinstance(self.outcomes.get(job), str)],
            "unfinished": [job.form for job in own if job not in self.outcomes],
        }
        line = f"{case:16}{variant:9}{per_step:12.3f}{ready.total:14.6e}  {form:22}{ready.device}"
        print(json.dumps(row) if as_json else line, flush=True)
        return True


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("filter", nargs="*", help="run only the cases whose names contain one of these")
    add("--framework", choices=list(VARIANTS), help="run only this one")
    add(
        "--jobs",
        type=positive,
        default=min(os.cpu_count() or 1, 16),
        metavar="N",
        help="compile N at once",
    )
    add("--deadline", type=positive, metavar="SECONDS", help="give up what is not compiled by then")
    add("--json", action="store_true", help="print a JSON object a line")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    arguments = parser.parse_args()
    cases = [case for case in CASES if any(it in case for it in arguments.filter or [""])]
    if not cases:
        parser.error(f"no case matches; the cases are {', '.join(CASES)}")
    frameworks = [arguments.framework] if arguments.framework else list(VARIANTS)
    for framework in frameworks:
        if not find_spec(framework):
            sys.exit(f"error: {framework} is not installed")

    results = Results(jobs(cases, frameworks))
    # Being told to stop ends the workers, and keeps the results so far.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    succeeded = True
    try:
        run_all(results.jobs, arguments.device, arguments.jobs, arguments.deadline, results.add)
    except KeyboardInterrupt:
        succeeded = False
    for job in results.jobs:
        if job not in results.outcomes:
            note(job, "unfinished")
    for case in cases:
        results.reject_strays(case)

    if not arguments.json:
        print(f"{'case':16}{'variant':9}{'µs a step':>12}{'sum':>14}  {'form':22}device")
    for case in sorted(cases):
        for framework in frameworks:
            succeeded &= results.print_best(case, framework, arguments.json)
    return int(not succeeded or any(isinstance(it, str) for it in results.outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
