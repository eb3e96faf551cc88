"""The papers' model: word LSTMs that read one pooled vector of the picture."""
