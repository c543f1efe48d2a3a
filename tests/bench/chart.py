"""Draws the speeds in ci/bench's table of models: python tests/bench/chart.py RESULTS.md docs/performance.svg"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

RUNTIMES = {"Weft, --device auto": "#1f6fb2", "OpenVINO, f32": "#b8b8b8"}


def speeds(text):
    """By runtime and then by model, relative to ONNX Runtime."""
    found = {runtime: {} for runtime in RUNTIMES}
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) > 3 and cells[1] in found and cells[3] != "-":
            found[cells[1]][cells[0].split(" of ")[0]] = 1 / float(cells[3])
    return found


def main(results, picture):
    found = speeds(Path(results).read_text())
    models = list(found["Weft, --device auto"])
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    figure, axes = plt.subplots(figsize=(7, 0.42 * len(models) + 1), layout="constrained")
    for place, (runtime, colour) in enumerate(RUNTIMES.items()):
        values = [found[runtime].get(model, np.nan) for model in models]
        bars = axes.barh(np.arange(len(models)) + 0.4 * place - 0.2, values, 0.4, color=colour, label=runtime)
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(yticks=range(len(models)), yticklabels=models, xlabel="speed, where ONNX Runtime's is 1")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(picture, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
