"""A model folder and frames in, detections out."""
