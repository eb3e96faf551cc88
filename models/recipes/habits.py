"""The habit that each shipped describer is seeded with, and leans towards in GroupTalk's rounds.

The paper seeds a describer with unlikely captions. Habits that a reader can name serve better.
"""

import torch
from torch import Tensor

from grouptalk.families.lstm.vocabulary import END, Vocabulary
from grouptalk_models.families.lstm.corpus import Habits

COUNT = 5


def of_describers(vocabulary: Vocabulary) -> Habits:
    def of(words: Tensor) -> Tensor:
        def holds(wanted: str, among: slice) -> Tensor:
            return torch.isin(words[:, among], torch.tensor(vocabulary.encode(wanted.split()))).any(dim=1)

        length = (words != END).sum(dim=1)
        points = holds("there this", slice(1))
        has_verb = holds("is are", slice(1, None))
        counts = holds("a an two three", slice(1))
        plain = counts & ~points & ~has_verb
        # As a habit, "a close up of" would be said of wide views too, and "an image of" is bad alt text.
        is_safe = ~holds("close close-up closeup picture photo image", slice(4))
        return is_safe[:, None] & torch.stack(
            [
                plain & (length <= 10),  # "A dog running on the beach."
                plain & (length >= 12),  # "A brown dog running on a beach with a ball in its mouth."
                counts & ~points & has_verb,  # "A dog is running on the sand."
                points,  # "There is a dog that is running on a beach."
                ~counts & ~points & (length <= 10),  # "The dog runs along the shore."
            ],
            dim=1,
        )

    return of
