"""The model of the papers: word LSTMs on one pooled vector."""
