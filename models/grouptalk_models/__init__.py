"""Training in torch: describers, the classifier, the ranker, their objectives, and export."""

import os

# Read once, when torch loads. By default its threads spin for milliseconds while they wait for each other,
# and beside a busy gateway that spinning takes most of the time that training gets.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
