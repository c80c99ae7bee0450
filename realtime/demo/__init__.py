"""The demo: a clip made by `palletwatch simulate clip`, and its site file."""

from pathlib import Path

CLIP = Path(__file__).with_name("warehouse.mp4")
SITE = Path(__file__).with_name("site.yaml")
NAME = "Simulated warehouse"
