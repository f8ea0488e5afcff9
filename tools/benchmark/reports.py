"""Reading what `-time-passes` and cachegrind write."""

import re
from dataclasses import dataclass

from commands import Failure

# The last column of times is the wall clock's.
TIMER = re.compile(r"([\d.]+) \( *[\d.]+%\) +([A-Za-z].*)")
NOT_THE_PASS = ("MIR Printing Pass", "Free MachineFunction")


def pass_seconds(report: str) -> float:
    """The time of the passes and of the analyses that they asked for, without reading and printing."""
    section = report.partition("Pass execution timing report")[2]
    seconds = 0.0
    for wall, name in TIMER.findall(section):
        if name.strip() == "Total":
            return seconds
        if name.strip() not in NOT_THE_PASS:
            seconds += float(wall)
    raise Failure(f"no pass timers in:\n{report}")


@dataclass(frozen=True)
class Counts:
    instructions: int = 0
    accesses: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.instructions + other.instructions, self.accesses + other.accesses)


def function_counts(profile: str) -> dict[str, Counts]:
    """What each function executed, from a file of cachegrind's."""
    functions: dict[str, Counts] = {}
    events: list[str] = []
    function = ""
    for line in profile.splitlines():
        if line.startswith("events:"):
            events = line.split()[1:]
        elif line.startswith("fn="):
            function = line.removeprefix("fn=")
        elif line[:1].isdigit():
            count = dict(zip(events, map(int, line.split()[1:]), strict=False))  # Zeros at the end may be left out.
            here = Counts(count.get("Ir", 0), count.get("Dr", 0) + count.get("Dw", 0))
            functions[function] = functions.get(function, Counts()) + here
    if not functions or not {"Ir", "Dr", "Dw"} <= set(events):
        raise Failure("cachegrind counted no instructions and accesses")
    return functions
