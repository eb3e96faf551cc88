"""Stand-in images, which let captions without photos train a describer.

What an image's other captions say is mapped to where its photo would lie among SigLIP2's image vectors, and
noise is added that is shaped like the part of real photos that captions do not explain.
"""

from dataclasses import astuple, dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from grouptalk_models.families.lstm.corpus import Corpus
from grouptalk_models.families.lstm.network import Reader, sum_of_words

_NOISE_RANGE = (0.55, 1.15)  # of the measured noise: some photos are plainer than others
_ROUND_SHARE = 0.6  # of the noise that is spread evenly, as a few thousand photos measure its shape poorly
_GUESS_TEMPERATURE = 0.4  # in standard deviations of a photo's likeness to all images
_MAP_PRIOR = 20.0


def covariance_power(rows: Tensor, exponent: float, damping: float) -> Tensor:
    values, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
    return (axes * (values.clamp(min=0) + damping * values.mean()) ** exponent) @ axes.T


def ridge(inputs: Tensor, targets: Tensor, prior: float) -> Tensor:
    return torch.linalg.solve(inputs.T @ inputs + prior * torch.eye(inputs.shape[1]), inputs.T @ targets)


def gists(word_vectors: Tensor, corpus: Corpus) -> tuple[Tensor, Tensor]:
    """For each image, the sum of its captions' vectors and their number."""
    counts = torch.bincount(corpus.owners)
    sums = torch.zeros(len(counts), word_vectors.shape[1])
    for rows in torch.arange(len(corpus)).split(20_000):
        sums.index_add_(0, corpus.owners[rows], normalize(sum_of_words(word_vectors, corpus.words[rows])))
    return sums, counts[:, None]


@dataclass(frozen=True)
class TextToImage:
    """A linear map from what captions say to the model's image space, with noise."""

    basis: Tensor  # (768, image_dim): the directions that the model's image space keeps
    centre: Tensor  # the mean gist
    signal: Tensor  # (768, image_dim): from a gist to where its photo would lie
    noise: Tensor  # (image_dim, image_dim): times a standard normal, what a real photo adds

    @classmethod
    def fit(cls, reader: Reader, features: Tensor, paired: Tensor, unseen: Tensor) -> Self:
        """Also sets the reader. The first `features` go with the gists `paired`; `unseen` is every gist."""
        mean, centre = reader.prepare(features).mean(dim=0), unseen.mean(dim=0)
        photos, unseen = reader.prepare(features) - mean, unseen - centre
        length = unseen.norm(dim=1).mean()
        texts = torch.cat([paired - centre, length * _guess_gists(photos[len(paired) :], photos, unseen)])

        # Text and photos spread along much the same directions, but by different amounts.
        to_photo = covariance_power(unseen, -0.35, 0.3) @ covariance_power(photos, 0.25, 0.3)
        mapped = texts[: len(paired)] @ to_photo
        to_photo *= (mapped * photos[: len(paired)]).sum() / mapped.square().sum()
        to_photo += ridge(texts, photos - texts @ to_photo, _MAP_PRIOR)

        spread = unseen.T @ unseen / unseen.square().sum() + 0.3 * photos.T @ photos / photos.square().sum()
        basis = torch.linalg.eigh(spread)[1].flip(1)[:, : reader.projection.out_features]
        projection = covariance_power(photos, -0.2, 1.0) @ basis
        projection /= (photos @ projection).norm(dim=1).mean()
        reader.projection.weight.copy_(projection.T)
        reader.projection.bias.copy_(-mean @ projection)
        return cls(
            basis, centre, to_photo @ projection, _noise_like((photos - texts @ to_photo) @ projection)
        )

    def blurred(self, kept: Tensor, errors: Tensor) -> Self:
        """The map for a weaker encoder, whose reader gives `image @ kept` plus something like `errors`."""
        passed_on = self.noise @ kept
        spread = passed_on.T @ passed_on + errors.T @ errors / len(errors)
        return replace(
            self,
            signal=self.signal @ kept,
            noise=torch.linalg.cholesky(spread + 1e-9 * torch.eye(len(spread))).T,
        )

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device) for part in astuple(self)))

    def imagine(self, texts: Tensor) -> Tensor:
        amounts = texts.new_empty(len(texts), 1).uniform_(*_NOISE_RANGE)
        noise = amounts * (torch.randn(len(texts), len(self.noise), device=texts.device) @ self.noise)
        return normalize((texts - self.centre) @ self.signal + noise, dim=1)


def _guess_gists(wanted: Tensor, photos: Tensor, unseen: Tensor) -> Tensor:
    """For uncaptioned photos, the direction of the gists that they are most like."""
    evened = covariance_power(unseen, -0.25, 1.0)
    queries = wanted @ covariance_power(photos, -0.5, 1.0) @ covariance_power(unseen, 0.25, 0.05) @ evened
    keys, guesses = normalize(unseen @ evened, dim=1), [unseen[:0]]
    for part in queries.split(512):
        likeness = part @ keys.T
        top = (likeness / likeness.std(dim=1, keepdim=True)).topk(100)
        guesses.append(
            ((top.values / _GUESS_TEMPERATURE).softmax(dim=1)[:, None] @ unseen[top.indices])[:, 0]
        )
    return normalize(torch.cat(guesses), dim=1)


def _noise_like(residuals: Tensor) -> Tensor:
    shape = residuals.T @ residuals / len(residuals)
    round_noise = shape.diagonal().mean() * torch.eye(len(shape))
    return torch.linalg.cholesky((1 - _ROUND_SHARE) * shape + _ROUND_SHARE * round_noise).T


def with_stand_ins(
    corpus: Corpus, word_vectors: Tensor, text_to_image: TextToImage, photos: Tensor
) -> Corpus:
    """The corpus's first images are the real `photos`; other captions get a fresh stand-in when drawn."""
    device = photos.device
    sums, counts = (part.to(device) for part in gists(word_vectors, corpus))
    word_vectors, text_to_image = word_vectors.to(device), text_to_image.to(device)

    def images(rows: Tensor) -> Tensor:
        owners, words = corpus.owners[rows].to(device), corpus.words[rows].to(device)
        with torch.autocast(device.type, enabled=False):
            # Without the caption itself, or the describer would learn to read its words off the image.
            own = normalize(sum_of_words(word_vectors, words))
            vectors = text_to_image.imagine((sums[owners] - own) / (counts[owners] - 1))
        is_real = owners < len(photos)
        vectors[is_real] = photos[owners[is_real]]
        return vectors

    return replace(corpus, images=images)
