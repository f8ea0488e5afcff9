"""Running a command, and the one error that the benchmark reports."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


class Failure(Exception):
    """The benchmark cannot give a figure that can be trusted."""


def run(
    command: Command, *, stdin: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command that must succeed. `env` is added to the environment."""
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env={**os.environ, **env} if env else None,
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        said = (done.stderr or done.stdout)[-4000:]
        raise Failure(f"status {done.returncode} from {shlex.join(map(str, command))}\n{said}".rstrip())
    return done
