"""Missed optimizations: the spills that `rac explain` proves avoidable, after llc's greedy allocator and after rac's."""

import json
from collections.abc import Sequence
from typing import Any

import table
from bench import Bench
from commands import run
from programs import Program
from quality import GREEDY

SECTION = "spills"
HEADER = ["program", "allocator", "spilled values", "cost", "avoidable", "cost", "with nothing more to save", "cost"]


def cells(spills: Sequence[dict[str, Any]]) -> list[str]:
    """The count and the cost of all spills, of the avoidable ones, and of those that need no register saved."""
    avoidable = [spill for spill in spills if spill["cause"] == "avoidable"]
    unsaved = [spill for spill in avoidable if not any(stay["needs_saving"] for stay in spill["stays"])]
    groups = (spills, avoidable, unsaved)
    return [cell for some in groups for cell in (f"{len(some):,}", f"{sum(spill['cost'] for spill in some):,.1f}")]


def summary(bench: Bench, programs: Sequence[Program]) -> str:
    rows = []
    for program in programs:
        before, passes = bench.mir(program, GREEDY.before), f"-run-pass={GREEDY.passes}"
        after = bench.cached_llc(before, f"{program.name}.llc-{GREEDY.before}.mir", passes)
        for allocator, report in {
            "llc": run([bench.rac, "explain", "--json", before, after]),
            "rac": run([bench.rac, "explain", "--json", passes, before]),
        }.items():
            rows.append([program.name, allocator, *cells(json.loads(report.stdout)["spills"])])
    return table.markdown(HEADER, rows)
