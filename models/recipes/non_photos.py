"""Draws pictures that are no photos, and fits the probe that tells them from photos."""

import io
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from grouptalk_models.families.lstm.network import Reader

# For SigLIP2, whose text tower knows kinds that are not drawn here.
NON_PHOTO_PROMPTS = [
    "a screenshot of a web page", "a screenshot of an app", "a screenshot of a computer program",
    "a page of text", "a scanned document", "a chart", "a graph", "a diagram", "a presentation slide",
    "a blank image", "random noise",
]  # fmt: skip
PHOTO_PROMPTS = [
    "a photo", "a product photo on a white background", "a studio photo of a bottle with a label",
    "a photo of a shoe on a white background", "a photo of a street sign", "a photo of a laptop on a desk",
    "a close-up photo of a texture", "a photo of the night sky", "a foggy landscape", "an old photograph",
]  # fmt: skip

_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "STIXGeneral")
_WORDS = [
    "the",
    "of",
    "and",
    "to",
    "in",
    "report",
    "total",
    "account",
    "settings",
    "search",
    "results",
    "value",
    "number",
    "project",
    "page",
    "between",
    "during",
    "annual",
    "system",
    "review",
    "method",
    "home",
    "profile",
    "update",
    "message",
    "section",
    "figure",
    "growth",
    "March",
    "2019",
    "48%",
    "save",
    "open",
]
_PER_KIND, _ALTERED_PHOTOS = 40, 150
_PENALTY = 2e-5


def draw_examples(folder: Path, photos: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns non-photos, and photos altered to look like them: cut out on white, dark, grey or blurred."""
    folder.mkdir(parents=True, exist_ok=True)

    def drawn(name: str, draw: Callable[[random.Random], Image.Image]) -> Path:
        file = folder / f"{name}.png"
        if not file.exists():
            draw(random.Random(name)).convert("RGB").save(file, compress_level=1)
        return file

    kinds = (draw_blank, draw_noise, _page, _chart, _screen)
    non_photos = [drawn(f"{kind.__name__}-{n}", kind) for kind in kinds for n in range(_PER_KIND)]
    altered = [drawn(f"altered-{n}", lambda rng: _altered(rng, photos)) for n in range(_ALTERED_PHOTOS)]
    return non_photos, altered


def fit_probe(reader: Reader, photos: Tensor, non_photos: Tensor, direction: Tensor | None = None) -> None:
    """Logistic regression on features. Weight along `direction`, from the prompts, goes unpenalised."""
    inputs = reader.prepare(torch.cat([photos, non_photos]))
    mean = inputs.mean(dim=0)
    labels = (torch.arange(len(inputs)) < len(photos)).float()
    balance = torch.where(labels == 1, 0.5 / len(photos), 0.5 / len(non_photos))
    direction = torch.zeros_like(mean) if direction is None else direction / direction.norm()
    own, along, bias = (torch.zeros(size, requires_grad=True) for size in (len(mean), 1, 1))
    optimizer = torch.optim.LBFGS([own, along, bias], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = (inputs - mean) @ (own + along * direction) + bias
        value = binary_cross_entropy_with_logits(logits, labels, balance, reduction="sum")
        value = value + _PENALTY * (own.square().sum() + 0.2 * along.square().sum())
        value.backward()
        return value

    optimizer.step(loss)
    weights = (own + along * direction).detach()
    reader.photo_probe.weight.copy_(weights)
    reader.photo_probe.bias.copy_(bias.detach() - mean @ weights)


def _colour(rng: random.Random, low: int = 0, high: int = 255) -> tuple[int, int, int]:
    return rng.randint(low, high), rng.randint(low, high), rng.randint(low, high)


def _font(rng: random.Random, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(
        Path(matplotlib.get_data_path(), "fonts/ttf", f"{rng.choice(_FONTS)}.ttf"), size
    )


def _phrase(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(_WORDS, k=count)).capitalize()


def draw_blank(rng: random.Random) -> Image.Image:
    first = rng.choice([(255, 255, 255), (0, 0, 0), _colour(rng), _colour(rng)])
    plain, other = (
        Image.new("RGB", (256, 256), colour) for colour in (first, rng.choice([first, _colour(rng)]))
    )
    return Image.composite(plain, other, Image.linear_gradient("L").rotate(90 * rng.randrange(4)))


def draw_noise(rng: random.Random) -> Image.Image:
    side, channels = rng.choice([32, 64, 224, 224, 400, 800]), rng.choice([1, 3])
    values = np.random.default_rng(rng.getrandbits(32)).normal(
        rng.uniform(60, 190), rng.uniform(20, 110), (side, side, channels)
    )
    return Image.fromarray(values.clip(0, 255).astype(np.uint8).squeeze())


def _page(rng: random.Random) -> Image.Image:
    paper, ink = rng.choice(
        [("white", "black"), (_colour(rng, 225), "black"), (_colour(rng, 0, 50), "white")]
    )
    page = Image.new("RGB", (rng.randint(500, 800), rng.randint(400, 1000)), paper)
    pen, size, margin = ImageDraw.Draw(page), rng.choice([11, 13, 16, 20, 30]), rng.randint(10, 70)
    pen.text((margin, margin), _phrase(rng, 3), ink, _font(rng, size + 10))
    font = _font(rng, size)
    for top in range(margin + 3 * size, round(page.height * rng.uniform(0.5, 0.95)), round(1.5 * size)):
        count = round((page.width - 2 * margin) / size / 3.6 * rng.choice([1, 1, 1, 0.6, 0]))
        pen.text((margin, top), _phrase(rng, count), ink, font)
    return page


def _chart(rng: random.Random) -> Image.Image:
    values = np.random.default_rng(rng.getrandbits(32)).random((rng.randint(1, 3), rng.randint(4, 20)))
    with matplotlib.rc_context(
        matplotlib.style.library[rng.choice(["classic", "ggplot", "dark_background", "bmh"])]
    ):
        figure = Figure((rng.uniform(4, 7), rng.uniform(3, 5)))
        axes, kind = figure.subplots(), rng.choice(["plot", "bar", "scatter", "pie", "fill_between"])
        for row in values[:1] if kind == "pie" else values:
            getattr(axes, kind)(*([row[:7]] if kind == "pie" else [np.arange(len(row)), row]))
        axes.set_title(_phrase(rng, rng.randint(0, 4)))
        figure.savefig(buffer := io.BytesIO(), dpi=90)
    return Image.open(buffer)


def _screen(rng: random.Random) -> Image.Image:
    is_dark = rng.random() < 0.3
    ink, shade = ("white", (10, 70)) if is_dark else ("black", (220, 255))
    screen = Image.new("RGB", rng.choice([(960, 600), (800, 600), (390, 800)]), _colour(rng, *shade))
    pen, font, accent = ImageDraw.Draw(screen), _font(rng, rng.randint(12, 17)), _colour(rng, 20, 200)
    pen.rectangle((0, 0, screen.width, 48), accent)
    pen.text((16, 14), "     ".join(_phrase(rng, 1) for _ in range(6)), "white", font)
    left = rng.choice([0, 170]) if screen.width > 400 else 0
    for top in range(70, screen.height if left else 0, 36):
        pen.text((16, top), _phrase(rng, 1), ink, font)
    width, height = (screen.width - left) // rng.randint(1, 3), rng.randint(70, 190)
    for x in range(left, screen.width - 20, width):
        for y in range(60, screen.height, height):
            pen.rounded_rectangle((x + 8, y, x + width - 8, y + height - 10), 8, _colour(rng, *shade), "grey")
            pen.ellipse((x + 16, y + 10, x + 48, y + 42), _colour(rng))
            pen.text(
                (x + 58, y + 10), f"{_phrase(rng, width // 110)}\n{_phrase(rng, width // 90)}", ink, font
            )
            if height > 110:
                pen.rounded_rectangle((x + 16, y + height - 50, x + 100, y + height - 22), 6, accent)
    return screen


def _altered(rng: random.Random, photos: Sequence[Path]) -> Image.Image:
    photo = Image.open(rng.choice(photos)).convert("RGB").resize((256, 256))
    change = rng.choice(["cut out", "cut out", "cut out", "dark", "grey", "blurred", "detail"])
    if change == "dark":
        return ImageEnhance.Brightness(photo).enhance(rng.uniform(0.15, 0.4))
    if change == "grey":
        return ImageEnhance.Contrast(photo.convert("L")).enhance(rng.uniform(0.3, 1))
    if change == "blurred":
        return photo.filter(ImageFilter.GaussianBlur(rng.uniform(1.5, 4)))
    if change == "detail":
        return photo.crop((left := rng.randrange(160), top := rng.randrange(160), left + 96, top + 96))
    mask, x, y = Image.new("L", photo.size), rng.randint(20, 90), rng.randint(20, 90)
    ImageDraw.Draw(mask).rounded_rectangle((x, y, 256 - x, 256 - y), rng.randint(10, 90), 255)
    return Image.composite(
        photo, Image.new("RGB", photo.size, "white"), mask.filter(ImageFilter.GaussianBlur(1))
    )
