"""Cameras, files and folders as timed frames."""
