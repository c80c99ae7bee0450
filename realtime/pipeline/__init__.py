"""Live cameras through one detector."""
