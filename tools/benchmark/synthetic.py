"""Generated inputs: a function of any length, CHECK lines for any MIR, and tests made of the two."""

import random
import re
from collections.abc import Iterator

OPERATIONS = ("ADD32rr", "SUB32rr", "XOR32rr", "AND32rr", "IMUL32rr")
FUNCTION = re.compile(r"^name: +(\S+)\n.*?^body: +\|\n(.*?)^\.\.\.\n", re.MULTILINE | re.DOTALL)
REGISTER = re.compile(r"%(\d+)")


def function(name: str, loops: int, values: int) -> str:
    """An x86-64 function that has just left SSA form: a row of loops, with `values` values live across all of them."""
    choices = random.Random(name)
    lines = ["bb.0:", "  liveins: $rdi", "  %0:gr64 = COPY $rdi"]
    live = range(1, values + 1)
    lines += [f"  %{value}:gr32 = MOV32rm %0, 1, $noreg, {4 * value}, $noreg" for value in live]
    for index in range(loops):
        lines += loop(1 + 3 * index, 1 + values + 2 * index, choices, live)
    lines += [f"bb.{1 + 3 * loops}:", *(f"  MOV32mr %0, 1, $noreg, {4 * value}, $noreg, %{value}" for value in live)]
    body = "".join(f"  {line}\n" for line in [*lines, "  RET 0"])
    return f"---\nname: {name}\ntracksRegLiveness: true\nframeInfo: {{ adjustsStack: true }}\nbody: |\n{body}...\n"


def loop(block: int, fresh: int, choices: random.Random, live: range) -> Iterator[str]:
    """Three blocks and two new registers. The middle block may be skipped, and in every fourth loop or so it calls."""
    first, second, limit = choices.sample(live, 3)
    yield f"bb.{block}:"
    yield f"  %{fresh}:gr32 = COPY %{first}"
    yield f"  %{fresh}:gr32 = {choices.choice(OPERATIONS)} %{fresh}, %{second}, implicit-def dead $eflags"
    yield f"  TEST32rr %{fresh}, %{limit}, implicit-def $eflags"
    yield f"  JCC_1 %bb.{block + 2}, 4, implicit $eflags"
    yield f"bb.{block + 1}:"
    if choices.randrange(4) == 0:
        yield f"  $edi = COPY %{second}"
        yield "  CALL64pcrel32 &next, csr_64, implicit $rsp, implicit $ssp, implicit $edi, implicit-def $eax"
        yield f"  %{fresh + 1}:gr32 = COPY $eax"
    else:
        yield f"  %{fresh + 1}:gr32 = COPY %{second}"
        yield f"  %{fresh + 1}:gr32 = SHR32ri %{fresh + 1}, {choices.randrange(2, 9)}, implicit-def dead $eflags"
    yield f"  %{second}:gr32 = COPY %{fresh + 1}"
    yield f"bb.{block + 2}:"
    yield f"  %{first}:gr32 = COPY %{fresh}"
    yield f"  CMP32rr %{first}, %{limit}, implicit-def $eflags"
    yield f"  JCC_1 %bb.{block}, 2, implicit $eflags"


def checks(name: str, body: str) -> Iterator[str]:
    """A check for each line of a printed function, which captures each virtual register where it first stands."""
    captured: set[str] = set()

    def variable(register: re.Match[str]) -> str:
        pattern = "" if register[1] in captured else ":%[0-9]+"
        captured.add(register[1])
        return f"[[R{register[1]}{pattern}]]"

    yield f"# CHECK-LABEL: name: {name}\n"
    directive = "CHECK"
    for line in map(str.strip, body.splitlines()):
        if line:
            yield f"# {directive}: {REGISTER.sub(variable, line)}\n"
        directive = "CHECK-NEXT" if line else "CHECK"


def checked_prefix(mir: str, lines: int) -> tuple[str, list[str]]:
    """The first functions of a file, as many as bring that number of checks, and those checks."""
    text = ""
    found: list[str] = []
    for match in FUNCTION.finditer(mir):
        if len(found) < lines:
            text += match[0]
            found += checks(match[1], match[2])
    return text, found


def tests(functions: dict[str, str], coalesced: str) -> Iterator[tuple[str, str]]:
    """The name and text of a test for each function, which expects what `coalesced` has for it."""
    run = "# RUN: llc -mtriple=x86_64-- -run-pass=register-coalescer %s -o - | FileCheck %s\n"
    for name, body in FUNCTION.findall(coalesced):
        yield name, "".join([run, *checks(name, body), functions[name]])
