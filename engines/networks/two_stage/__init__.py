"""Faster R-CNN on ResNet-50 or Swin-T. Every tensor has a fixed size, so it exports as one batched graph."""
