"""Captioned images in a folder or an archive, in any of the usual layouts."""

from grouptalk.datasets.dataset import Dataset, Example
from grouptalk.datasets.holdout import check_has_names, check_trainable, hold_out
from grouptalk.datasets.read import open_dataset, read_dataset

__all__ = [
    "Dataset",
    "Example",
    "check_has_names",
    "check_trainable",
    "hold_out",
    "open_dataset",
    "read_dataset",
]
