"""ROUGE-L (Lin 2004)."""

from collections.abc import Sequence

_RECALL_WEIGHT = 1.2**2


def rouge_l(candidate: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    common = [(_longest_common(candidate, words), len(words)) for words in references if words]
    longest = max((length for length, _ in common), default=0)
    if longest == 0:
        return 0.0
    precision = longest / len(candidate)
    recall = max(length / total for length, total in common)
    return (1 + _RECALL_WEIGHT) * precision * recall / (recall + _RECALL_WEIGHT * precision)


def _longest_common(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence."""
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for position, other in enumerate(second):
            row.append(above[position] + 1 if word == other else max(row[-1], above[position + 1]))
        above = row
    return above[-1]
