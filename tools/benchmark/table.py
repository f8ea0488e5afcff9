"""Markdown tables, and the figures in them."""

from collections.abc import Iterable, Sequence


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def digits(value: float) -> str:
    """Two digits or more."""
    return f"{value:.2f}" if value < 1 else f"{value:.1f}" if value < 10 else f"{value:,.0f}"


def duration(seconds: float) -> str:
    return f"{digits(seconds * 1000)} ms" if seconds < 1 else f"{digits(seconds)} s"


def megabytes(size: float) -> str:
    return f"{digits(size / 1e6)} MB"


def factor(ratio: float) -> str:
    return f"{digits(ratio)}x"


def lead(ratio: float) -> str:
    """LLVM's cost over rac's. A loss is bold."""
    return factor(ratio) if ratio >= 1 else f"**{factor(ratio)}**"


def share(ratio: float) -> str:
    """rac's count over LLVM's. A loss that shows in the digits is bold."""
    return f"**{ratio:.3f}**" if round(ratio, 3) > 1 else f"{ratio:.3f}"
