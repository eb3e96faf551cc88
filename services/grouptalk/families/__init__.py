"""The kinds of model. Each is a folder here, with a manifest and a model, and a line in `registry`."""
