"""Calls from before TF 1.0 that differ from today's by more than a name."""
