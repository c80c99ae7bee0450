"""Labels made by a model."""
