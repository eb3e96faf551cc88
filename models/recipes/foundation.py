"""What the recipes of `general` and `fast` share: data, vocabulary, word vectors and stand-ins."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from grouptalk.encoders.features import FeatureExtractor
from grouptalk.families.lstm.manifest import SearchDefaults
from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.settings import Settings
from grouptalk.text import split_words
from grouptalk_models.families.lstm.corpus import Corpus
from grouptalk_models.families.lstm.network import Architecture, Reader
from recipes.coco import Coco, read_coco
from recipes.lexicon import imagined_photos
from recipes.stand_ins import TextToImage, gists
from recipes.student import train_student
from recipes.wording import SKIN_COLOUR_PHRASES

ARCHITECTURE = Architecture(feature_dim=768, image_dim=512, hidden_dim=384)
SEARCH = SearchDefaults(min_words=7, length_bonus=0.25, avoid=SKIN_COLOUR_PHRASES)
_IMAGINED_PHOTOS = 3500
_MIN_WORD_COUNT = 8
_CORE_WORDS = 320  # the commonest


@dataclass(frozen=True)
class Foundation:
    coco: Coco
    vocabulary: Vocabulary
    corpus: Corpus  # of the photographed images, then the unseen, then the imagined; it has no images yet
    first_imagined: int  # the first image that the lexicon made up
    word_vectors: Tensor
    reader: Reader
    text_to_image: TextToImage


def features_of(files: list[Path], encoder: str, work: Path) -> Tensor:
    """In fp32, so that a model does not learn the rounding of one kind of CPU."""
    extractor = FeatureExtractor(encoder, Settings(precision="fp32"), cache=work / "features")
    return torch.from_numpy(extractor.features(files))


def lay_foundation(data: Path, work: Path, device: torch.device) -> Foundation:
    torch.manual_seed(0)
    coco = read_coco(data)
    real = [*coco.captions, *coco.unseen]
    imagined = [photo.captions for photo in imagined_photos(_IMAGINED_PHOTOS, seed=0)]
    vocabulary = Vocabulary()
    for captions, min_count in ((real, _MIN_WORD_COUNT), (imagined, 2)):
        vocabulary = vocabulary.extended(
            (split_words(c) for texts in captions for c in texts), min_count=min_count
        )
    vocabulary = Vocabulary(vocabulary.words, vocabulary.rarity, core=range(_CORE_WORDS))

    corpus = Corpus.of([*real, *imagined], vocabulary, torch.empty(0))
    # Captions from one template agree with each other far more than people's do.
    corpus.weights[corpus.owners >= len(real)] = corpus.weights[corpus.owners < len(real)].mean()
    word_vectors = train_student(coco.as_written, vocabulary, work / "texts.npz", device)
    sums, counts = gists(word_vectors, corpus)
    means = sums / counts

    reader = Reader(ARCHITECTURE)
    features = features_of(coco.files + coco.uncaptioned, "siglip2", work)
    text_to_image = TextToImage.fit(reader, features, means[: len(coco.files)], means)
    return Foundation(coco, vocabulary, corpus, len(real), word_vectors, reader, text_to_image)
