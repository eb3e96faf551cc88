"""Describers that are small adapters on a pretrained vision-language model."""
