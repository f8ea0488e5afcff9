"""Code quality: what each program executes after rac, against what it executes after llc."""

import os
import platform
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import table
from bench import SSA, Bench
from commands import Failure, run
from programs import Program
from reports import Counts, function_counts
from store import Recipe
from toolchain import installed, version


@dataclass(frozen=True)
class Allocator:
    before: str  # the pass of llc's at which it starts
    passes: str
    finish: tuple[str, ...]  # how llc goes on from its output


AFTER_GREEDY = ("-O2", "-start-after=virtregrewriter")
GREEDY = Allocator("greedy", "greedy,virtregrewriter", AFTER_GREEDY)
FAST = Allocator("regallocfast", "regallocfast", ("-O0", "-start-after=regallocfast"))
LINEAR_SCAN = Allocator(SSA, "linear-scan", AFTER_GREEDY)

# Each section's allocator in rac and in llc. With none, each side goes the whole way by itself.
SECTIONS = {
    "greedy": (GREEDY, GREEDY),
    "fast": (FAST, FAST),
    "linear-scan": (LINEAR_SCAN, GREEDY),
    "assembly": (None, None),
}


@dataclass(frozen=True)
class Comparison:
    """What each function executed on the two sides."""

    ours: dict[str, Counts]
    theirs: dict[str, Counts]

    def ratios(self) -> tuple[float, float]:
        ours, theirs = (sum(side.values(), Counts()) for side in (self.ours, self.theirs))
        return ours.instructions / theirs.instructions, ours.accesses / theirs.accesses


Results = dict[Program, dict[str, Comparison]]


def rac_object(bench: Bench, program: Program, section: str) -> Path:
    allocator = SECTIONS[section][0]
    code, text, mir = (bench.scratch / f"{program.name}.{section}.{suffix}" for suffix in ("o", "s", "mir"))
    if allocator is None:
        # Rust's `black_box` is inline asm, which rac writes only as text. Its libraries bring debug info.
        run([bench.rac, f"-start-before={SSA}", "-strip-debug", bench.mir(program, SSA), "-o", text])
        run([bench.llvm.tool("clang"), "-c", text, "-o", code])
        return code
    run([bench.rac, f"-run-pass={allocator.passes}", bench.mir(program, allocator.before), "-o", mir])
    return bench.llc(mir, code, *allocator.finish, "-filetype=obj")


def llc_object(bench: Bench, program: Program, allocator: Allocator | None) -> Path:
    if allocator is None:
        return bench.cached_llc(bench.ir(program), f"{program.name}.llc.o", "-O2", "-filetype=obj")
    # llc, too, stops after its allocator and starts again, since that changes what the later passes know.
    name = f"{program.name}.llc-{allocator.before}"
    mir = bench.cached_llc(bench.mir(program, allocator.before), f"{name}.mir", f"-run-pass={allocator.passes}")
    return bench.cached_llc(mir, f"{name}.o", *allocator.finish, "-filetype=obj")


def link(bench: Bench, code: Path) -> Path:
    executable = bench.scratch / code.stem
    run([bench.llvm.tool("clang"), code, "-lm", "-o", executable])
    return executable


def profile(program: Program, executable: Path, expected: str, out: Path) -> Path:
    flags = ["--tool=cachegrind", "--cache-sim=yes", "--demangle=no", f"--cachegrind-out-file={out.name}"]
    done = run([installed("valgrind"), *flags, executable], stdin=program.stdin(), cwd=out.parent)
    if done.stdout != expected:
        raise Failure(f"{executable.name} prints\n{done.stdout}but after all of llc -O2 it prints\n{expected}")
    return out


def llc_profile(bench: Bench, program: Program, code: Path, expected: str) -> Path:
    recipe: Recipe = [code, program.stdin(), version(installed("valgrind")), *platform.libc_ver(), platform.node()]
    name = f"{code.stem}.cachegrind"
    return bench.store.file(name, recipe, lambda out: profile(program, link(bench, code), expected, out))


def compare(bench: Bench, program: Program, sections: Sequence[str]) -> dict[str, Comparison]:
    expected = run([link(bench, llc_object(bench, program, None))], stdin=program.stdin()).stdout
    comparisons = {}
    for section in sections:
        theirs = llc_profile(bench, program, llc_object(bench, program, SECTIONS[section][1]), expected)
        print(f"counting {program.name}: {section}", file=sys.stderr)
        code = rac_object(bench, program, section)
        ours = profile(program, link(bench, code), expected, code.with_suffix(".cachegrind"))
        comparisons[section] = Comparison(function_counts(ours.read_text()), function_counts(theirs.read_text()))
    return comparisons


def measure(bench: Bench, programs: Sequence[Program], sections: Sequence[str]) -> Results:
    """Counts do not depend on load, so the programs run side by side."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(pool.map(lambda program: (program, compare(bench, program, sections)), programs))


def cell(comparisons: Sequence[Comparison]) -> str:
    instructions, accesses = zip(*(comparison.ratios() for comparison in comparisons), strict=True)
    return f"{table.share(geometric_mean(instructions))} / {table.share(geometric_mean(accesses))}"


def summary(results: Results, sections: Sequence[str]) -> str:
    def row(title: str, programs: Sequence[Program]) -> list[str]:
        return [title, *(cell([results[program][section] for program in programs]) for section in sections)]

    rows = [row(program.name + " (held out)" * program.held_out, [program]) for program in results]
    held_out = [program for program in results if program.held_out]
    if 1 < len(held_out) < len(results):
        rows.append(row("geometric mean, held out", held_out))
    if len(results) > 1:
        rows.append(row("geometric mean", list(results)))
    return table.markdown(["instructions / memory accesses", *sections], rows)


def losses(comparison: Comparison, most: int) -> Iterator[list[str]]:
    """The functions in which rac loses most, by their share of the whole run."""
    total = sum(comparison.theirs.values(), Counts())

    def excess(name: str) -> tuple[float, float]:
        ours, theirs = comparison.ours[name], comparison.theirs.get(name, Counts())
        instructions, accesses = ours.instructions - theirs.instructions, ours.accesses - theirs.accesses
        return instructions / total.instructions, accesses / total.accesses

    for name in sorted(comparison.ours, key=lambda name: max(excess(name)), reverse=True)[:most]:
        if max(excess(name)) >= 0.0005:
            yield [f"`{name}`", *(f"{part:+.2%}" for part in excess(name))]


def worst_functions(results: Results, most: int) -> str:
    rows = (
        [program.name, section, *row]
        for program, comparisons in results.items()
        for section, comparison in comparisons.items()
        for row in losses(comparison, most)
    )
    return table.markdown(["program", "section", "function", "instructions", "memory accesses"], rows)
