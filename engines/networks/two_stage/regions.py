"""The second stage: pool each region's features from the pyramid, then name and refine it."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.ops import roi_align, roi_pool

from engines.networks.boxes import area, sides_of
from engines.networks.two_stage.pyramids import WIDTH

FINEST_STRIDE = 4
POOLED, HIDDEN, OUTER_RANK = 7, 1024, 32
# A region of at least each of these sizes is pooled from the next coarser level.
LEVEL_SIDES_PX = (112, 224, 448)
# The refinements are small, so the layer learns them this many times enlarged.
DELTA_GAIN = 10


def pool(pyramid: list[Tensor], regions: Tensor, aligned: bool) -> Tensor:
    """(batch x n, channels, 7, 7) features of (batch, n, 4) regions, by RoIAlign or by RoIPool.

    The levels are laid one below the other, so that one call serves regions of every size.
    """
    columns = pyramid[0].shape[3]
    sheet = torch.cat([functional.pad(x, (0, columns - x.shape[3], 0, 1)) for x in pyramid], dim=2).float()
    size = area(sides_of(regions))[..., None]
    scale, top = torch.full_like(size, 1 / FINEST_STRIDE), torch.zeros_like(size)
    for side, finer in zip(LEVEL_SIDES_PX, pyramid, strict=False):
        coarser = (size >= side**2).float()
        scale, top = scale * (1 - coarser / 2), top + coarser * (finer.shape[2] + 1)
    zero = torch.zeros_like(size)
    frame = zero + torch.arange(regions.shape[0], device=regions.device).float()[:, None, None]
    rows = torch.cat([frame, regions * scale + torch.cat([zero, top, zero, top], dim=2)], dim=2).reshape(-1, 5)
    pooled: Tensor = roi_align(sheet, rows, POOLED, 1.0, 2, aligned=True) if aligned else roi_pool(sheet, rows, POOLED)
    return pooled


class OuterProduct(nn.Module):
    """Bilinear pooling: which features occur together in a region, which tells look-alike classes apart."""

    def __init__(self) -> None:
        super().__init__()
        self.left, self.right = nn.Linear(WIDTH, OUTER_RANK), nn.Linear(WIDTH, OUTER_RANK)
        self.project = nn.Linear(OUTER_RANK**2, HIDDEN)

    def forward(self, pooled: Tensor) -> Tensor:
        places = pooled.flatten(2).transpose(1, 2)
        products = (self.left(places).transpose(1, 2) @ self.right(places)).flatten(1) / POOLED**2
        # A signed square root that keeps a finite slope at zero.
        rooted = products / (products.abs() + 1e-3).sqrt()
        projected: Tensor = self.project(functional.normalize(rooted) * OUTER_RANK)
        return projected.relu()


class RegionHead(nn.Module):
    def __init__(self, classes: int, aligned: bool, outer_product: bool) -> None:
        super().__init__()
        self.aligned = aligned
        self.hidden = TwoMLPHead(WIDTH * POOLED**2, HIDDEN)
        self.outer_product = OuterProduct() if outer_product else None
        self.classify, self.refine = nn.Linear(HIDDEN, 1 + classes), nn.Linear(HIDDEN, 4)
        nn.init.normal_(self.classify.weight, std=0.01)
        nn.init.normal_(self.refine.weight, std=0.001)

    def forward(self, pyramid: list[Tensor], regions: Tensor) -> tuple[Tensor, Tensor]:
        """For (batch, n, 4) regions: (batch, n, 1 + classes) logits, background first, and (batch, n, 4) deltas."""
        pooled = pool(pyramid, regions, self.aligned).to(self.refine.weight.dtype)
        hidden = self.hidden(pooled)
        logits = self.classify(hidden if self.outer_product is None else hidden + self.outer_product(pooled))
        deltas = self.refine(hidden).float() / DELTA_GAIN
        batch = regions.shape[0]
        return logits.float().reshape(batch, -1, self.classify.out_features), deltas.reshape(batch, -1, 4)
