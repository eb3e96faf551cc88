"""How fast a request is, beside the bare encoder and a vision-language model."""
