"""Non-photos of kinds and styles that the recipes' probe was not fitted on."""

import io
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

_PER_KIND = 10
_MONOSPACE = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf")
_GOODS = ["Apples", "Bread", "Coffee", "Eggs", "Lentils", "Milk", "Olive oil", "Rice", "Soap", "Tea"]


def unseen_non_photos() -> Iterator[tuple[str, Image.Image]]:
    kinds = (
        _box_plot,
        _heat_map,
        _radar,
        _flow_chart,
        _spreadsheet,
        _code,
        _receipt,
        _chat,
        _speckles,
        _bands,
    )
    for kind in kinds:
        for number in range(_PER_KIND):
            yield kind.__name__.strip("_").replace("_", " "), kind(np.random.default_rng(number))


def _plotted(rng: np.random.Generator, draw: Callable[[Axes], object], **axes_options: object) -> Image.Image:
    with matplotlib.style.context(rng.choice(["default", "fivethirtyeight", "Solarize_Light2", "grayscale"])):
        figure = Figure((6, 4.5))
        draw(figure.add_subplot(**axes_options))
        figure.savefig(buffer := io.BytesIO(), dpi=100)
    return Image.open(buffer).convert("RGB")


def _box_plot(rng: np.random.Generator) -> Image.Image:
    return _plotted(rng, lambda axes: axes.boxplot(rng.normal(size=(60, rng.integers(3, 8)))))


def _heat_map(rng: np.random.Generator) -> Image.Image:
    return _plotted(rng, lambda axes: axes.figure.colorbar(axes.imshow(rng.random(rng.integers(5, 14, 2)))))


def _radar(rng: np.random.Generator) -> Image.Image:
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False)
    return _plotted(rng, lambda axes: axes.fill(angles, rng.random((7, 2)) + 0.3, alpha=0.5), polar=True)


def _flow_chart(rng: np.random.Generator) -> Image.Image:
    def draw(axes: Axes) -> None:
        centres = np.stack([rng.uniform(0.15, 0.85, 5), np.linspace(0.95, 0.05, 5)], axis=1)
        for step, (here, after) in enumerate(zip(centres, [*centres[1:], centres[-1]], strict=True), start=1):
            box = {"boxstyle": "round", "facecolor": f"C{step}"}
            axes.annotate(f"Step {step}: check", after, here, bbox=box, arrowprops={"arrowstyle": "->"})
        axes.axis("off")

    return _plotted(rng, draw)


def _spreadsheet(rng: np.random.Generator) -> Image.Image:
    def draw(axes: Axes) -> None:
        cells = rng.integers(0, 9999, (len(_GOODS), 4)).tolist()
        axes.table(cells, rowLabels=_GOODS, colLabels=["Q1", "Q2", "Q3", "Q4"], loc="center").scale(1, 1.8)
        axes.axis("off")

    return _plotted(rng, draw)


def _lines(size: tuple[int, int], paper: str, lines: list[tuple[str, str]], font_size: int) -> Image.Image:
    image, font = Image.new("RGB", size, paper), ImageFont.truetype(_MONOSPACE, font_size)
    for number, (text, ink) in enumerate(lines):
        ImageDraw.Draw(image).text((16, 16 + number * font_size * 1.4), text, ink, font)
    return image


def _code(rng: np.random.Generator) -> Image.Image:
    source = Path(random.__file__).read_text().splitlines()[rng.integers(100, 700) :][:34]
    return _lines(
        (900, 640), "#1e1e2e", [(line, rng.choice(["#cdd6f4", "#a6e3a1", "#89b4fa"])) for line in source], 13
    )


def _receipt(rng: np.random.Generator) -> Image.Image:
    rows = [f"{good.upper():<18}{rng.uniform(1, 20):>6.2f}" for good in rng.choice(_GOODS, 14)]
    lines = [
        "      CORNER STORE",
        "-" * 24,
        *rows,
        "-" * 24,
        "TOTAL              84.10",
        "",
        "       THANK YOU",
    ]
    receipt = _lines((320, 560), "#f4f1e8", [(line, "#333") for line in lines], 19)
    return receipt.rotate(rng.uniform(-3, 3), Image.Resampling.BILINEAR, fillcolor="white")


def _chat(rng: np.random.Generator) -> Image.Image:
    screen = Image.new("RGB", (414, 860), rng.choice(["white", "#ece5dd", "#111b21"]))
    pen = ImageDraw.Draw(screen)
    for top in range(60, 780, 72):
        left, fill = (150, "#9fe8a8") if rng.random() < 0.5 else (14, "#e4e6eb")
        pen.rounded_rectangle((left, top, left + 250, top + 56), 20, fill)
        pen.text((left + 16, top + 16), f"Can you get {rng.choice(_GOODS).lower()}?", "black", font_size=19)
    return screen


def _speckles(rng: np.random.Generator) -> Image.Image:
    return Image.fromarray((255 * (rng.random((300, 400)) < rng.uniform(0.1, 0.9))).astype(np.uint8))


def _bands(rng: np.random.Generator) -> Image.Image:
    """Noise in rows, as a failing video signal gives."""
    rows = rng.uniform(0, 255, (120, 1, 3)) + rng.normal(0, 40, (120, 160, 3))
    return Image.fromarray(rows.clip(0, 255).astype(np.uint8)).resize((640, 480))
