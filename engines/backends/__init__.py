"""Runtimes that compute a model's graph."""
