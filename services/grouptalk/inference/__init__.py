"""From an encoder's features to chosen, scored sentences."""
