"""Training in torch: describers, the classifier, the ranker, their objectives, and export."""
