"""Timing the two sides in turn."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from commands import Command, run
from reports import pass_seconds
from toolchain import installed


@dataclass(frozen=True)
class Pair:
    """A cost on each side."""

    ours: float
    theirs: float

    @property
    def lead(self) -> float:
        return self.theirs / self.ours


def in_turn(cost: Callable[[Command], float], ours: Command, theirs: Command, rounds: int) -> Pair:
    """Medians over the rounds. The sides take turns, so a slow spell of the machine falls on both sides."""
    costs = [(cost(ours), cost(theirs)) for _ in range(rounds)]
    return Pair(median(a for a, _ in costs), median(b for _, b in costs))


def wall_time(command: Command) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def time_in_passes(command: Command) -> float:
    return pass_seconds(run([*command, "-time-passes"], env={"RAYON_NUM_THREADS": "1"}).stderr)


def processor_time(command: Command) -> float:
    """That of the command and of all that it starts."""
    return sum(map(float, run([installed("time"), "-f", "%U %S", *command]).stderr.split()[-2:]))


def peak_memory(command: Command) -> float:
    """In bytes. `time` starts the command, since a child of this process would inherit its peak."""
    return 1024 * int(run([installed("time"), "-f", "%M", *command]).stderr.split()[-1])
