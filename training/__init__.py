"""Datasets, training, evaluation and the warehouse simulator."""
