"""Speed and memory: each section gives rows of one table."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import synthetic
import table
from bench import SSA, Bench
from commands import Command
from programs import BZIP2, LUA, TOML
from timing import Pair, in_turn, peak_memory, processor_time, time_in_passes, wall_time
from toolchain import ROOT

Rows = Iterator[list[str]]

HEADER = ("job", "rac", "LLVM", "LLVM / rac")
COALESCER = "register-coalescer"
GREEDY = "greedy,virtregrewriter"
LEAVING_SSA = "livevars,phi-node-elimination,twoaddressinstruction"
LATE = "machine-cp,prologepilog,branch-folder,postrapseudos,block-placement"
LIT_CONFIG = """import lit.formats
config.name = "benchmark"
config.suffixes = [".mir"]
config.test_format = lit.formats.ShTest()
config.environment["PATH"] = {path!r}
"""


def row(job: str, pair: Pair, unit: Callable[[float], str] = table.duration) -> list[str]:
    return [job, unit(pair.ours), unit(pair.theirs), table.lead(pair.lead)]


def both(bench: Bench, passes: str, mir: Path, out: Path = Path(os.devnull)) -> tuple[Command, Command]:
    flags: Command = [f"-run-pass={passes}", mir, "-o", out]
    return [bench.rac, *flags], [bench.llvm.tool("llc"), *flags]


def written(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def small_file(bench: Bench, rounds: int) -> Rows:
    commands = both(bench, COALESCER, ROOT / "docs/example.mir")
    yield row("coalescing `docs/example.mir`", in_turn(wall_time, *commands, 15 * rounds))


def large_file(bench: Bench, rounds: int) -> Rows:
    mir = bench.mir(LUA, COALESCER)
    commands = both(bench, COALESCER, mir, bench.scratch / "large.mir")
    yield row(f"coalescing lua, {table.megabytes(mir.stat().st_size)}", in_turn(wall_time, *commands, rounds))


def memory(bench: Bench, _rounds: int) -> Rows:
    commands = both(bench, COALESCER, bench.mir(LUA, COALESCER), bench.scratch / "large.mir")
    yield row("peak memory, coalescing lua", in_turn(peak_memory, *commands, 1), table.megabytes)


def passes(bench: Bench, rounds: int) -> Rows:
    ssa, greedy = bench.mir(LUA, SSA), bench.mir(LUA, "greedy")
    allocated = bench.cached_llc(greedy, "lua.llc-greedy.mir", f"-run-pass={GREEDY}")
    jobs = {
        "leaving SSA": both(bench, LEAVING_SSA, ssa),
        "linear scan, against llc from SSA through greedy": (
            both(bench, "linear-scan", ssa)[0],
            both(bench, f"{LEAVING_SSA},{COALESCER},{GREEDY}", ssa)[1],
        ),
        "the passes after allocation": both(bench, LATE, allocated),
    }
    for job, commands in jobs.items():
        yield row(f"one thread, lua: {job}", in_turn(time_in_passes, *commands, rounds))
    # The cost of these depends most on the kind of code: an interpreter, tight loops, or inlined Rust.
    for job, names in (("the fast allocator", "regallocfast"), ("the coalescer", COALESCER), ("greedy", GREEDY)):
        for program in (LUA, BZIP2, TOML):
            commands = both(bench, names, bench.mir(program, names.split(",")[0]))
            yield row(f"one thread, {program.name}: {job}", in_turn(time_in_passes, *commands, rounds))


def filecheck(bench: Bench, rounds: int) -> Rows:
    text, checks = synthetic.checked_prefix(bench.mir(LUA, "greedy").read_text(), 20_000)
    flags: Command = [
        written(bench.scratch / "checks.txt", "".join(checks)),
        "--input-file",
        written(bench.scratch / "checked.mir", text),
    ]
    pair = in_turn(wall_time, [bench.rac, "filecheck", *flags], [bench.llvm.tool("FileCheck"), *flags], rounds)
    yield row(f"FileCheck, {len(checks):,} checks", pair)


def suite(bench: Bench, rounds: int) -> Rows:
    folder, tools = bench.scratch / "suite", bench.scratch / "llvm"
    folder.mkdir(exist_ok=True)
    tools.mkdir(exist_ok=True)
    for name in ("llc", "FileCheck"):
        (tools / name).unlink(missing_ok=True)
        (tools / name).symlink_to(bench.llvm.tool(name))
    # rac reads lit.toml, under which the tools are its own. LLVM's lit reads the other file.
    written(folder / "lit.toml", "")
    written(folder / "lit.cfg.py", LIT_CONFIG.format(path=str(tools)))
    functions = {f"f{n}": synthetic.function(f"f{n}", loops=1 + n % 4, values=3 + n % 7) for n in range(300)}
    together = written(bench.scratch / "functions.mir", "".join(functions.values()))
    coalesced = bench.cached_llc(together, "functions.llc.mir", f"-run-pass={COALESCER}")
    for name, text in synthetic.tests(functions, coalesced.read_text()):
        written(folder / f"{name}.mir", text)
    pair = in_turn(wall_time, [bench.rac, "lit", "-q", folder], [bench.llvm.tool("lit"), "-q", folder], rounds)
    yield row(f"lit, {len(functions)} tests", pair)
    (folder / "lit.toml").unlink()
    pair = in_turn(wall_time, [bench.rac, "lit", "-q", folder], [bench.llvm.tool("lit"), "-q", folder], rounds)
    yield row("the same with LLVM's llc and FileCheck under both", pair)


def audit(bench: Bench, rounds: int) -> Rows:
    for program in (LUA, BZIP2):
        flags: Command = ["-O2", "-w", "-c", bench.ir(program), "-o", bench.scratch / "audited.o"]
        alone: Command = [bench.llvm.tool("clang"), *flags]
        for measure, cost in (("wall", wall_time), ("processor", processor_time)):
            pair = in_turn(cost, [bench.rac, "audit", "--", *alone], alone, rounds)
            yield row(f"`rac audit -- clang` on {program.name}, against clang alone: {measure} time", pair)


def growth(bench: Bench, rounds: int) -> Rows:
    def commands(loops: int) -> tuple[Command, Command]:
        mir = written(bench.scratch / f"{loops}-loops.mir", synthetic.function("long", loops, values=24))
        return both(bench, f"{COALESCER},{GREEDY}", mir)

    loops = 300
    short, long = (in_turn(wall_time, *commands(count), rounds) for count in (loops, 10 * loops))
    yield row(f"coalescing and allocating one function of {loops:,} loops", short)
    yield row(f"the same with {10 * loops:,} loops", long)
    ours, theirs = long.ours / short.ours, long.theirs / short.theirs
    yield row("growth in time between the two", Pair(ours, theirs), table.factor)
    yield row(f"peak memory, {10 * loops:,} loops", in_turn(peak_memory, *commands(10 * loops), 1), table.megabytes)


SECTIONS: dict[str, Callable[[Bench, int], Rows]] = {
    "small": small_file,
    "large": large_file,
    "memory": memory,
    "passes": passes,
    "filecheck": filecheck,
    "lit": suite,
    "growth": growth,
    "audit": audit,
}
