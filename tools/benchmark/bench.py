"""What every measurement works with: the two sides, the cache and a scratch folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from commands import run
from programs import Program
from store import Recipe, Store
from toolchain import Llvm

# MIR does not record that a call's arguments became pushes, so llc miscompiles such a file when it reads it back.
CODEGEN = ("-relocation-model=pic", "-no-x86-call-frame-opt")
# The last pass before which llc's MIR is in SSA form.
SSA = "phi-node-elimination"
# llc prints a range that it made itself as an address, and then cannot read the file.
UNREADABLE_RANGE = re.compile(rb", !range <0x[0-9a-f]+>")


@dataclass(frozen=True)
class Bench:
    rac: Path
    llvm: Llvm
    store: Store
    scratch: Path

    def llc(self, source: Path, out: Path, *flags: str) -> Path:
        run([self.llvm.tool("llc"), *CODEGEN, *flags, source, "-o", out])
        return out

    def cached_llc(self, source: Path, name: str, *flags: str) -> Path:
        recipe: Recipe = [self.llvm.release, *CODEGEN, *flags, source]
        return self.store.file(name, recipe, lambda out: self.llc(source, out, *flags))

    def ir(self, program: Program) -> Path:
        return program.ir(self.llvm, self.store)

    def mir(self, program: Program, before: str) -> Path:
        """The program as llc has it just before a pass."""
        level = "-O0" if before == "regallocfast" else "-O2"
        flags, ir = (level, f"-stop-before={before}"), self.ir(program)

        def make(out: Path) -> None:
            out.write_bytes(UNREADABLE_RANGE.sub(b"", self.llc(ir, out, *flags).read_bytes()))

        return self.store.file(f"{program.name}.before-{before}.mir", [self.llvm.release, *CODEGEN, *flags, ir], make)
