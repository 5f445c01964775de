"""Turning records into tensors: CSV, raw bytes and Examples."""
