"""Calibrates an LSTM's bundle on the features of held-out pictures."""

from collections.abc import Sequence
from functools import partial

from grouptalk.bundles import Bundle
from grouptalk.families.base import Floats
from grouptalk.families.lstm.manifest import LstmManifest
from grouptalk.families.lstm.model import LstmModel
from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.families.manifest import Calibration
from grouptalk.settings import Settings
from grouptalk.text import english, split_words
from grouptalk_models.training.calibration import fit_calibration, labelled_scores
from grouptalk_models.training.manifests import write_manifest

_CONFIRMED_SHARE = 0.6
_STEM_LETTERS = 4


def calibrate(
    bundle: Bundle, features: Floats, references: Sequence[Sequence[str]], *, prior: Calibration | None = None
) -> Bundle:
    model = LstmModel(bundle.path, bundle.manifest_as(LstmManifest), Settings())
    pictures = list(model.from_features(features))
    scores, labels = labelled_scores(model, pictures, references, partial(_is_confirmed, model.vocabulary))
    calibration = fit_calibration(scores, labels, prior or bundle.manifest.calibration)
    return write_manifest(bundle.path, bundle.manifest.model_copy(update={"calibration": calibration}))


def _is_confirmed(vocabulary: Vocabulary, text: str, references: Sequence[str]) -> bool:
    """Whether the references say most of it. Rare words count for more, and "dogs" confirms "dog"."""
    words, *known = (vocabulary.encode(split_words(each)) for each in (text, *references))

    def stem(word: int) -> str:
        return vocabulary.words[word].lower().removesuffix("s")[:_STEM_LETTERS]

    said = {stem(word) for reference in known for word in reference}
    content = [word for word in words if vocabulary.words[word] not in english.FUNCTION_WORDS]
    confirmed = sum(vocabulary.rarity[word] for word in content if stem(word) in said)
    return confirmed >= _CONFIRMED_SHARE * sum(vocabulary.rarity[word] for word in content)
