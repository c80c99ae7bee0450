"""A seeded warehouse, seen by a mounted camera."""
