"""Adapters on a frozen vision-language model: their network, training and export."""
