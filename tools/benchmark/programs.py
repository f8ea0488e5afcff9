"""The real programs, and how each becomes one module of LLVM IR."""

import json
import threading
from dataclasses import dataclass
from pathlib import Path

from commands import Command, run
from store import Recipe, Store
from toolchain import Llvm, installed, version

PACKAGE = Path(__file__).resolve().parent / "programs"
LOCK_FILE = PACKAGE / "Cargo.lock"
CFLAGS = ("-O2", "-fPIE", "-DNDEBUG", "-w", "-c", "-emit-llvm")
CARGO = threading.Lock()


def cargo(*arguments: str) -> str:
    with CARGO:
        return run([installed("cargo"), *arguments], cwd=PACKAGE).stdout


@dataclass(frozen=True)
class CProgram:
    """A library from a crate, and its driver `programs/c/NAME.c`."""

    name: str
    held_out: bool
    crate: str
    folder: str
    sources: str  # patterns in `folder`
    defines: tuple[str, ...] = ()
    script: str | None = None  # a file of `programs/c`, which the driver reads from stdin

    def stdin(self) -> str:
        return (PACKAGE / "c" / self.script).read_text() if self.script else ""

    def ir(self, llvm: Llvm, store: Store) -> Path:
        driver = PACKAGE / "c" / f"{self.name}.c"
        files = [LOCK_FILE, driver, PACKAGE / "c/corpus.h"]
        recipe: Recipe = [llvm.release, self.folder, self.sources, *self.defines, *CFLAGS, *files]
        return store.file(f"{self.name}.ll", recipe, lambda out: self.build(llvm, driver, out))

    def build(self, llvm: Llvm, driver: Path, out: Path) -> None:
        packages = json.loads(cargo("metadata", "--locked", "--format-version=1"))["packages"]
        manifest = next(Path(package["manifest_path"]) for package in packages if package["name"] == self.crate)
        folder = manifest.parent / self.folder
        clang: Command = [llvm.tool("clang"), *CFLAGS, *(f"-D{define}" for define in self.defines), f"-I{folder}"]
        sources = sorted(path for pattern in self.sources.split() for path in folder.glob(pattern))
        run([*clang, *sources], cwd=out.parent)
        run([llvm.tool("llvm-link"), *sorted(out.parent.glob("*.bc")), "-o", "library"], cwd=out.parent)
        run([*clang, driver, "-o", "driver"], cwd=out.parent)
        run([llvm.tool("llvm-link"), "--only-needed", "driver", "library", "-S", "-o", out], cwd=out.parent)


@dataclass(frozen=True)
class RustProgram:
    """The binary `programs/src/bin/NAME.rs` with all that it uses."""

    name: str
    held_out: bool = True

    def stdin(self) -> str:
        return ""

    def ir(self, llvm: Llvm, store: Store) -> Path:
        sources = [*sorted(PACKAGE.glob("src/*.rs")), PACKAGE / f"src/bin/{self.name}.rs"]
        recipe: Recipe = [llvm.release, version(installed("rustc")), PACKAGE / "Cargo.toml", LOCK_FILE, *sources]
        return store.file(f"{self.name}.ll", recipe, lambda out: self.build(llvm, store.folder / "cargo", out))

    def build(self, llvm: Llvm, target: Path, out: Path) -> None:
        module = out.with_name("module.ll")
        flags = ["--locked", "--release", f"--bin={self.name}", f"--target-dir={target}"]
        cargo("rustc", *flags, "--", f"--emit=llvm-ir={module}")
        # A panic aborts, so the landing pads that the prebuilt `alloc` brings are dead. rac would not emit them.
        without_pads = "-passes=lower-invoke,unreachableblockelim"
        run([llvm.tool("opt"), without_pads, "-S", module.name, "-o", out], cwd=out.parent)


Program = CProgram | RustProgram

# Lua's hashes and its sort would otherwise be seeded from addresses and the clock.
LUA = CProgram(
    "lua", False, "lua-src", "lua-5.4.9", "*.c", ("luai_makeseed(L)=0", "l_randomizePivot()=0"), "workload.lua"
)
BZIP2 = CProgram("bzip2", False, "bzip2-sys", "bzip2-1.0.8", "blocksort.c bzlib.c *compress.c *table.c huffman.c")
TOML = RustProgram("toml")
PROGRAMS: list[Program] = [
    LUA,
    CProgram("sqlite", False, "libsqlite3-sys", "sqlite3", "sqlite3.c", ("SQLITE_THREADSAFE=0",), "workload.sql"),
    CProgram("zlib", False, "libz-sys", "src/zlib", "*32.c *compr*.c deflate.c inf*.c trees.c zutil.c"),
    BZIP2,
    CProgram("lz4", False, "lz4-sys", "liblz4/lib", "lz4.c lz4hc.c"),
    RustProgram("json"),
    RustProgram("regex"),
    RustProgram("similar"),
    TOML,
]
