"""How the time of each of rac's steps grows with each shape of function."""

from statistics import median

import table
from bench import Bench
from commands import Command
from shapes import SHAPES, Shape
from speed import COALESCER, GREEDY, LEAVING_SSA
from timing import wall_time

SECTION = "shapes"
FACTOR = 10
# The words of each step. It reads and writes the files that they name.
STEPS = {
    "leaving SSA": (f"-run-pass={LEAVING_SSA}", "ssa.mir", "-o", "tied.mir"),
    "coalescer": (f"-run-pass={COALESCER}", "tied.mir", "-o", "joined.mir"),
    "greedy": (f"-run-pass={GREEDY},stack-slot-coloring", "joined.mir", "-o", "allocated.mir"),
    "fast": ("-run-pass=regallocfast", "tied.mir", "-o", "fast.mir"),
    "linear scan": ("-run-pass=linear-scan", "ssa.mir", "-o", "scanned.mir"),
    "verify": ("verify", "joined.mir", "allocated.mir"),
}


def times(bench: Bench, shape: Shape, factor: int, rounds: int) -> list[float]:
    def command(words: tuple[str, ...]) -> Command:
        named = [bench.scratch / word if word.endswith(".mir") else word for word in words]
        return [bench.rac, *named, "-mtriple=x86_64-linux"]

    (bench.scratch / "ssa.mir").write_text(shape.function(factor))
    return [median(wall_time(command(words)) for _ in range(rounds)) for words in STEPS.values()]


def cell(short: float, long: float) -> str:
    """Growth that is twice as steep as linear is bold."""
    ratio = table.factor(long / short)
    return f"{f'**{ratio}**' if long > 2 * FACTOR * short else ratio}, {table.duration(long)}"


def summary(bench: Bench, rounds: int) -> str:
    rows = []
    for shape in SHAPES:
        short, long = (times(bench, shape, factor, rounds) for factor in (1, FACTOR))
        rows.append([f"{shape.name}, {FACTOR * shape.size:,}", *map(cell, short, long)])
    return table.markdown(["growth, and time", *STEPS], rows)
