"""Plotting of precision-recall curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from regio.errors import InvalidError


def plot_precision_recall(
    recall_levels: Sequence[float], curves: Mapping[str, Sequence[float]], output_path: Path
) -> None:
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    for method, precision in curves.items():
        axes.plot(recall_levels, precision, marker=".", label=method)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend()
    if output_path.suffix.lower().lstrip(".") not in figure.canvas.get_supported_filetypes():
        raise InvalidError(f"cannot infer the image format of {output_path}; end it in .png")
    figure.savefig(output_path, dpi=110)
