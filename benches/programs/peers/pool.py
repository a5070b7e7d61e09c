"""Compiles forms side by side, and times each one while all the other workers stand still."""

import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import NamedTuple

from .cases import Job
from .worker import Ready, work

# Work that a paused process has queued on the GPU is given this long to end.
DRAIN_SECONDS = 0.03
# A timing that takes longer than this has hung.
TIMING_SECONDS = 60


class Timed(NamedTuple):
    ready: Ready
    us: float
    compile_seconds: float


Outcome = Timed | str  # A failure is its text.


class Worker:
    def __init__(self, job: Job, device: str) -> None:
        # Importing PyTorch takes seconds, so its workers are forked from a process that has done so.
        context = (
            multiprocessing.get_context("forkserver")
            if job.framework == "torch"
            else multiprocessing.get_context("spawn")
        )
        self.job, self.start = job, time.monotonic()
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=work, args=(job, device, theirs))
        self.process.start()
        theirs.close()

    def signal(self, number: signal.Signals) -> None:
        if self.process.pid and self.process.is_alive():
            # A worker that has only just begun has no group yet.
            for send in (os.kill, os.killpg):
                with suppress(ProcessLookupError):
                    send(self.process.pid, number)

    def finish(self) -> Outcome:
        """Takes the worker's answer, and has it time its form unless that has failed."""
        seconds = time.monotonic() - self.start
        try:
            ready: Ready | str = self.pipe.recv()
            if isinstance(ready, str):
                return ready
            self.pipe.send(None)
            if not self.pipe.poll(TIMING_SECONDS):
                self.signal(signal.SIGKILL)
                return f"its runs took more than {TIMING_SECONDS} s"
            us: float | str = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            return f"its process ended with status {self.process.exitcode}"
        return us if isinstance(us, str) else Timed(ready, us, seconds)


def end(workers: list[Worker]) -> None:
    for worker in workers:
        worker.signal(signal.SIGKILL)
    for worker in workers:
        worker.process.join()
        worker.pipe.close()


def run_all(
    jobs: list[Job],
    device: str,
    width: int,
    seconds: float | None,
    report: Callable[[Job, Outcome], None],
) -> None:
    """Reports each job as it ends. One that is not compiled within `seconds` is never reported."""
    multiprocessing.set_forkserver_preload(["torch", "sympy"])
    waiting, deadline = deque(jobs), None if seconds is None else time.monotonic() + seconds
    workers: list[Worker] = []
    try:
        while waiting or workers:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            while waiting and len(workers) < width and left != 0:
                workers.append(Worker(waiting.popleft(), device))
            if wait([it.pipe for it in workers], left):
                done = time_those_ready(workers, report)
                end(done)
                workers = [it for it in workers if it not in done]
            if left == 0:
                break
    finally:
        end(workers)


def time_those_ready(workers: list[Worker], report: Callable[[Job, Outcome], None]) -> list[Worker]:
    done = [it for it in workers if it.pipe.poll()]
    compiling = [it for it in workers if it not in done]
    for worker in compiling:
        worker.signal(signal.SIGSTOP)
    time.sleep(DRAIN_SECONDS)
    for worker in done:
        report(worker.job, worker.finish())
    for worker in compiling:
        worker.signal(signal.SIGCONT)
    return done
