"""The results page's two figures."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.papers.describers import SIZES, Result, mean_of

_MARKERS = "*Dosv^<P"


def plot_trade_off(methods: dict[str, dict[str, Result]], path: Path) -> None:
    figure = Figure((10, 4), layout="constrained")
    plots = figure.subplots(1, len(SIZES), sharex=True, sharey=True)
    for axes, size in zip(plots, SIZES, strict=True):
        for (name, by_size), marker in zip(methods.items(), _MARKERS, strict=True):
            result = by_size.get(str(size))
            point = (result["variety"]["mbleu_4"], mean_of(result, "cider")) if result else ([], [])
            axes.scatter(*point, label=name, marker=marker, s=200 if marker == "*" else 50)
        axes.set(title=f"K = {size}", xlabel="mBLEU-4 (left is more varied)")
        axes.grid(alpha=0.3)
    plots[0].set_ylabel("Mean CIDEr")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def plot_classifier(by_size: dict[str, Result], path: Path) -> None:
    figure = Figure((10, 3.4), layout="constrained")
    for axes, (size, result) in zip(figure.subplots(1, len(by_size)), by_size.items(), strict=True):
        for describer, points in enumerate(result["points"]):
            axes.scatter(
                *zip(*points, strict=True), s=14, label=str(describer), marker=_MARKERS[describer + 1]
            )
        axes.set(title=f"K = {size}", xticks=[], yticks=[])
        axes.legend(title="Describer", fontsize="small", title_fontsize="small")
    figure.savefig(path, dpi=90)
