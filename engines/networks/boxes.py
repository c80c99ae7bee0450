"""Arithmetic on boxes. They are (..., 4) xyxy, and broadcast against each other."""

import math

import torch
from torch import Tensor

EPSILON = 1e-7
MAX_LOG_GROWTH = math.log(64)


def area(sides: Tensor) -> Tensor:
    sides = sides.clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def sides_of(xyxy: Tensor) -> Tensor:
    return xyxy[..., 2:] - xyxy[..., :2]


def around(centre: Tensor, sides: Tensor) -> Tensor:
    half = sides / 2
    return torch.cat([centre - half, centre + half], dim=-1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = area(torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2]))
    return shared / (area(sides_of(a)) + area(sides_of(b)) - shared + EPSILON)


def moved(xyxy: Tensor, deltas: Tensor) -> Tensor:
    """R-CNN's deltas: the centre's shift as a share of the box's size, and the logarithm of its growth."""
    sides = sides_of(xyxy)
    centre = xyxy[..., :2] + (0.5 + deltas[..., :2]) * sides
    return around(centre, sides * deltas[..., 2:].clamp(max=MAX_LOG_GROWTH).exp())


def deltas_to(xyxy: Tensor, target: Tensor) -> Tensor:
    """The inverse of `moved`."""
    sides, wanted = sides_of(xyxy), sides_of(target)
    return torch.cat([(target[..., :2] + wanted / 2 - xyxy[..., :2]) / sides - 0.5, (wanted / sides).log()], dim=-1)
