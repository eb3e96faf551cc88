"""The settings of the two papers' methods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Objectives:
    """docs/results.md compares these settings on Flickr8k's dev split."""

    ranking_weight: float = 0.025  # where the doubling schedule ends; 0 turns the objective off
    bidirectional: bool = False
    similar_batches: bool = True
    adversarial_weight: float = 0.0


@dataclass(frozen=True)
class Rounds:
    """The size and number of GroupTalk's rounds."""

    pictures: int  # that each describer captions for the classifier
    captions: int  # of people's, that each describer learns
    sharpness: float = 2.0  # the power of the classifier's probabilities that groups are sampled by
    classifier_epochs: int = 3
    closing: int = 2  # rounds after the last describer's own
