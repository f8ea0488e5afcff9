"""Finding rac, LLVM 22 and the other programs that the benchmark runs."""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from commands import Failure, run

ROOT = Path(__file__).resolve().parents[2]


@cache
def version(program: Path) -> str:
    return run([program, "--version"]).stdout


def installed(name: str) -> Path:
    found = shutil.which(name)
    if found is None:
        raise Failure(f"{name} is not on the PATH")
    return Path(found)


def release_rac() -> Path:
    print("building rac", file=sys.stderr)
    build = ["build", "--release", "--locked", "--bin=rac", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, run([installed("cargo"), *build], cwd=ROOT).stdout.splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


@dataclass(frozen=True)
class Llvm:
    folder: Path
    release: str

    @staticmethod
    def find(folder: Path | None) -> "Llvm":
        """The LLVM in `folder`, or else the one that `llc-22` on the PATH belongs to."""
        if folder is None:
            llc = shutil.which("llc-22")
            if llc is None:
                raise Failure("llc-22 is not on the PATH: install LLVM 22, or name its bin folder with --llvm")
            folder = Path(llc).resolve().parent
        release = re.search(r"LLVM version (22\.\S+)", version(Llvm(folder, "").tool("llc")))
        if release is None:
            raise Failure(f"the llc in {folder} is not LLVM 22")
        return Llvm(folder, release[1])

    def tool(self, name: str) -> Path:
        found = shutil.which(name, path=self.folder) or shutil.which(f"{name}-22", path=self.folder)
        if found is None:
            raise Failure(f"{self.folder} has no {name}; Debian's packages are llvm-22, llvm-22-tools and clang-22")
        return Path(found)
