"""The PyTorch networks and their export."""
