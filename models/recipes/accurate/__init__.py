"""The recipe of `accurate`: five adapters on SmolVLM-500M, and the weights of its ranker's evidence."""
