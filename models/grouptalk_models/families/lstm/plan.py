"""The settings of one run of the LSTM's training."""

from dataclasses import dataclass, field

from grouptalk_models.training.plan import Objectives, Rounds


@dataclass(frozen=True)
class Plan:
    base_steps: int
    round_steps: int  # for each describer, in one GroupTalk round
    batch_size: int = 64
    learning_rate: float = 3e-3
    round_learning_rate: float = 1e-3
    describer_rate: float = 1.0  # the describers' own layers learn at this multiple of the rate
    dropout: float = 0.3
    seed_by_habit: bool = False  # in place of the captions that the other describers find unlikely
    closing_rounds: int = 2
    generated_images: int = 600  # what each describer captions for the classifier, each round
    sharpness: float = 2.0  # the power of the classifier's probabilities that groups are sampled by
    contest_rounds: int = 5  # further rounds, which also train against the others' phrases
    contest_learning_rate: float = 1e-3
    repulsion: float = 2.6  # the CIDEr, over 100, that a caption loses if others use all its phrases
    first_repulsion: float = 1.2  # the first describer's; with 0 it is trained for accuracy alone
    objectives: Objectives = field(default_factory=Objectives)

    @property
    def rounds(self) -> Rounds:
        captions = self.round_steps * self.batch_size
        return Rounds(self.generated_images, captions, self.sharpness, closing=self.closing_rounds)
