"""Writing a trained model as a bundle, and reading one back for more training."""
