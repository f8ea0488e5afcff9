#!/usr/bin/env python3
"""Fills the corpus of each fuzz target with inputs cut out of the project's tests."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# Longer inputs slow the fuzzer more than they teach it.
LONGEST = 6000


def lit_tests() -> Iterator[str]:
    for suffix in ("mir", "test"):
        for path in sorted(ROOT.glob(f"tests/*/*.{suffix}")):
            yield path.read_text(errors="replace")


def examples(pattern: str, separator: str) -> Iterator[str]:
    for path in sorted(ROOT.glob(pattern)):
        yield from path.read_text(errors="replace").split(separator)


def signed(example: str, sign: str) -> str:
    """The lines of a FileCheck example that start with `sign`, without it."""
    return "".join(f"{line[2:]}\n" for line in example.splitlines() if line.startswith(sign))


def mir() -> Iterator[str]:
    """Each part of a test, or each function if it has no IR, behind the first value of each flag in the test."""
    for test in lit_tests():
        flags = dict(reversed(re.findall(r"\s-{0,2}([a-z-]+)=([^\s|]+)", "".join(re.findall("RUN:.*\n", test)))))
        line = " ".join(f"-{name}={value}" for name, value in flags.items())
        for part in re.split(r"(?m)^#--- .*\n", test):
            text = re.sub(r"(?m)^\s*(#|; [A-Z]).*\n", "", part)
            for piece in [text] if "--- |" in text else re.split(r"(?m)^(?=---$)", text):
                if "name:" in piece:
                    yield f"{line}\n{piece}"


def checks() -> Iterator[str]:
    for example in examples("filecheck/tests/cases/*.txt", "\n\n"):
        yield f"{signed(example, '$').strip()}\n{signed(example, ':')}<<<\n{signed(example, '<')}"


def patterns() -> Iterator[str]:
    for example in examples("filecheck/tests/cases/*.txt", "\n\n"):
        for regex in re.findall(r"\{\{(.+?)\}\}", signed(example, ":")):
            yield f"{regex}\n{signed(example, '<')}"


def run_lines() -> Iterator[str]:
    for test in [*lit_tests(), *examples("lit/tests/cases/*.cases", "\n\n")]:
        yield "".join(re.findall(r"(?:RUN|DEFINE|REDEFINE|REQUIRES|UNSUPPORTED|XFAIL|ALLOW_RETRIES):.*\n", test)[:8])


def main() -> None:
    for target in (mir, checks, patterns, run_lines):
        folder = HERE / "corpus" / target.__name__
        folder.mkdir(parents=True, exist_ok=True)
        seeds = {seed.encode() for seed in target() if 0 < len(seed) <= LONGEST}
        for seed in seeds:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        print(f"{target.__name__}: {len(seeds)} seeds")


if __name__ == "__main__":
    main()
