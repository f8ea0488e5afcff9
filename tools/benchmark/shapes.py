"""Functions in SSA form that grow in one direction each, to find the steps that take more than linear time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

Lines = Iterator[str]

CALL = "CALL64pcrel32 &next, csr_64, implicit $rsp, implicit $ssp"
FLAGS = "implicit-def dead $eflags"
# More than x86-64 has registers.
CROWD = 20


def read(name: str, field: int) -> str:
    return f"%{name}:gr64 = MOV64rm %base, 1, $noreg, {8 * field}, $noreg"


def write(name: str, field: int = 0) -> str:
    return f"MOV64mr %base, 1, $noreg, {8 * field}, $noreg, %{name}"


def read_all(count: int) -> Lines:
    return (read(f"v{index}", index) for index in range(count))


def write_all(count: int, prefix: str = "v") -> Lines:
    return (write(f"{prefix}{index}", index) for index in range(count))


def branch(name: str, block: int) -> Lines:
    """To `block`, or else on to the next."""
    yield f"TEST64rr %{name}, %base, implicit-def $eflags"
    yield f"JCC_1 %bb.{block}, 5, implicit $eflags"


def copy_chain(size: int) -> Lines:
    yield read("v0", 0)
    yield from (f"%v{index + 1}:gr64 = COPY %v{index}" for index in range(size))
    yield from (write(f"v{size}"), write("v0"))


def tied_chain(size: int) -> Lines:
    yield read("v0", 0)
    yield from (f"%v{index + 1}:gr64 = ADD64rr %v{index}, %base, {FLAGS}" for index in range(size))
    yield write(f"v{size}")


def rotating_phis(size: int) -> Lines:
    yield from read_all(size)
    yield "bb.1:"
    yield from (f"%a{index}:gr64 = PHI %v{index}, %bb.0, %a{(index + 1) % size}, %bb.1" for index in range(size))
    yield from branch("a0", 1)
    yield "bb.2:"
    yield from write_all(size, "a")


def early_exits(size: int) -> Lines:
    blocks = range(1, size + 1)
    yield from read_all(CROWD)
    for block in blocks:
        yield from (f"bb.{block}:", f"%c{block}:gr64 = ADD64rr %v{block % CROWD}, %base, {FLAGS}")
        yield from branch(f"c{block}", size + 2)
    yield from (f"bb.{size + 1}:", *write_all(CROWD), "RET 0", f"bb.{size + 2}:")
    yield "%result:gr64 = PHI " + ", ".join(f"%c{block}, %bb.{block}" for block in blocks)
    yield write("result")


def tangled_edges(size: int) -> Lines:
    yield from read_all(CROWD)
    for block in range(1, size + 1):
        yield from (f"bb.{block}:", write(f"v{block % CROWD}", block))
        target = 1 + block * 7919 % size
        yield from branch(f"v{7 * block % CROWD}", block if target == block + 1 else target)
    yield f"bb.{size + 1}:"
    yield from write_all(CROWD)


def constants(size: int) -> Lines:
    yield from (f"%v{index}:gr64 = MOV64ri {index}" for index in range(size))
    yield CALL
    yield from write_all(size)


def short_spills(size: int) -> Lines:
    for group in range(size):
        yield from (read(f"g{group}_{index}", index) for index in range(8))
        yield CALL
        yield from write_all(8, f"g{group}_")


@dataclass(frozen=True)
class Shape:
    lines: Callable[[int], Lines]
    size: int

    @property
    def name(self) -> str:
        return self.lines.__name__.replace("_", " ")

    def function(self, factor: int) -> str:
        lines = ["bb.0:", "liveins: $rdi", "%base:gr64 = COPY $rdi", *self.lines(factor * self.size), "RET 0"]
        body = "".join(f"{'  ' if line.startswith('bb.') else '    '}{line}\n" for line in lines)
        return f"---\nname: f\ntracksRegLiveness: true\nframeInfo: {{ adjustsStack: true }}\nbody: |\n{body}...\n"


SHAPES = [
    Shape(copy_chain, 10_000),
    Shape(tied_chain, 10_000),
    Shape(rotating_phis, 500),
    Shape(early_exits, 1000),
    Shape(tangled_edges, 1000),
    Shape(constants, 2000),
    Shape(short_spills, 1000),
]
