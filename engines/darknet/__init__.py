"""Darknet networks: their `.cfg` and `.weights` files, and the published ones that are built from layers."""
