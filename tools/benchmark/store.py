"""The cache of what does not depend on rac: inputs, llc's outputs and their counts. It never holds a time."""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# All that a file depends on. A path stands for its contents.
Recipe = Sequence[str | Path]


@dataclass(frozen=True)
class Store:
    folder: Path

    def file(self, name: str, recipe: Recipe, make: Callable[[Path], object]) -> Path:
        """The file that `make` writes, made once for each recipe."""
        digest = hashlib.sha256()
        for part in recipe:
            digest.update(part.read_bytes() if isinstance(part, Path) else part.encode())
            digest.update(b"\0")
        path = self.folder / digest.hexdigest()[:12] / name
        if not path.exists():
            print(f"making {name}", file=sys.stderr)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as partial:
                make(Path(partial, name))
                Path(partial, name).replace(path)
        return path
