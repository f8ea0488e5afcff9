"""Measures rac beside LLVM 22 and prints Markdown tables. docs/measurements.md has the method."""

import argparse
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import growth
import quality
import speed
import spills
import table
from bench import Bench
from commands import Failure
from programs import PROGRAMS
from store import Store
from toolchain import ROOT, Llvm, installed, release_rac, version

SECTIONS = [*speed.SECTIONS, *quality.SECTIONS, spills.SECTION, growth.SECTION]


def absolute(text: str) -> Path:
    return Path(text).absolute()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 tools/benchmark",
        description=__doc__,
        epilog="example: python3 tools/benchmark --sections greedy --programs held-out --functions 3",
    )
    add = parser.add_argument
    names = [*(program.name for program in PROGRAMS), "held-out"]
    add("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="NAME", help="of %(choices)s")
    add("--programs", nargs="+", choices=names, default=names, metavar="NAME", help="to count, of %(choices)s")
    add("--functions", type=positive, metavar="N", help="also list each program's N functions where rac loses most")
    add("--rounds", type=positive, default=3, metavar="N", help="how often to time each side (default: 3)")
    add("--rac", type=absolute, metavar="FILE", help="the rac to measure (default: a release build of this checkout)")
    add("--llvm", type=absolute, metavar="DIR", help="LLVM 22's bin folder (default: that of llc-22)")
    add("--cache", type=absolute, default=ROOT / "target/benchmark", metavar="DIR", help="(default: target/benchmark)")
    add("--keep", type=absolute, metavar="DIR", help="leave rac's MIR, the executables and their profiles here")
    return parser.parse_args()


def require_tools(llvm: Llvm, sections: list[str]) -> None:
    """Misses a tool now, and not after minutes of building."""
    for name in ("clang", "llvm-link", "opt", "FileCheck", *(["lit"] if "lit" in sections else [])):
        llvm.tool(name)
    for name, users in {
        "cargo": SECTIONS,
        "valgrind": [*quality.SECTIONS],
        "time": ["memory", "growth", "audit"],
    }.items():
        if set(users) & set(sections):
            installed(name)


def conditions(llvm: Llvm) -> str:
    rustc = " ".join(version(installed("rustc")).split()[:2])
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"LLVM {llvm.release} and {rustc}, on {len(os.sched_getaffinity(0))} cores of {processor}."


def report(bench: Bench, flags: argparse.Namespace) -> None:
    print(conditions(bench.llvm), flush=True)
    rows: list[list[str]] = []
    for name, section in speed.SECTIONS.items():
        if name in flags.sections:
            print(f"timing {name}", file=sys.stderr)
            rows += section(bench, flags.rounds)
    if rows:
        print("\n" + table.markdown(speed.HEADER, rows), flush=True)
    held_out = "held-out" in flags.programs
    programs = [each for each in PROGRAMS if each.name in flags.programs or (held_out and each.held_out)]
    if counted := [name for name in quality.SECTIONS if name in flags.sections]:
        results = quality.measure(bench, programs, counted)
        print("\n" + quality.summary(results, counted))
        if flags.functions:
            print("\n" + quality.worst_functions(results, flags.functions))
    if spills.SECTION in flags.sections:
        print("\n" + spills.summary(bench, programs), flush=True)
    if growth.SECTION in flags.sections:
        print("\n" + growth.summary(bench, flags.rounds))


def main() -> None:
    flags = parse_flags()
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Failure("the benchmark runs x86-64 Linux programs")
    llvm = Llvm.find(flags.llvm)
    require_tools(llvm, flags.sections)
    rac = flags.rac or release_rac()
    version(rac)
    with tempfile.TemporaryDirectory(prefix="rac-benchmark-") as temporary:
        scratch = flags.keep or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        report(Bench(rac, llvm, Store(flags.cache), scratch), flags)


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
