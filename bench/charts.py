from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure


def save_bars(path: Path, panels: Mapping[str, Mapping[str, float]], unit: str, form: str) -> None:
    """Two panels to a row, each with a bar for the same contenders."""
    rows, bars = len(panels) // 2, len(next(iter(panels.values())))
    figure = Figure(figsize=(9, rows * (0.9 + 0.25 * bars)), layout="constrained")
    grid = figure.subplots(rows, 2, sharey=True, squeeze=False)
    for axes, (title, rates) in zip(grid.flat, panels.items(), strict=True):
        colors = ["#1f6feb" if name.startswith("embank") else "#9aa4b2" for name in rates]
        axes.bar_label(
            axes.barh(list(rates), list(rates.values()), color=colors), fmt=form, padding=3
        )
        axes.set(title=title, xlabel=unit, ylim=(bars - 0.5, -0.5))
        axes.margins(x=0.2)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
