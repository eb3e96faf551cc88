"""Whether captions are true, by reading them blind beside their pictures."""
