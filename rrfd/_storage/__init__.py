"""Saved files: the archive, and a registry of the kinds that it can hold."""
