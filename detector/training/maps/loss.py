"""What the network's outputs should have been, and how far off they are."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from detector.boxes import centres, heights, iou, share_inside, widths
from detector.search.dense.windows import LOG_SIZES, SHIFT_UNIT, USUAL_SIZE
from detector.training.maps.crops import Crop

STRIDE = 8  # pixels from one window to the next
_CELLS_A_PERSON = 7
_BOX_WEIGHT = 2.5
_FEW = 3  # people in a crop


def detection_loss(outputs: torch.Tensor, crops: Sequence[Crop]) -> torch.Tensor:
    """Summed over the crops: the scores' quality focal loss (Li et al. 2020), and the boxes' GIoU loss."""
    n, rows, columns, _ = outputs.shape
    places = (np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5).astype(np.float32) * STRIDE
    outputs = outputs.reshape(n, rows * columns, -1)
    middles = torch.from_numpy(places) + SHIFT_UNIT * outputs[..., 1:3]
    halves = torch.tensor(USUAL_SIZE) / 2 * outputs[..., 3:].clamp(*LOG_SIZES).exp()
    logits, boxes = outputs[..., 0], torch.cat([middles - halves, middles + halves], dim=2)
    chances = logits.sigmoid()

    guesses = zip(crops, boxes.detach().numpy(), chances.detach().numpy(), strict=True)
    assigned = zip(*(_assign(crop, places, *guess) for crop, *guess in guesses), strict=True)
    qualities, weights, targets = (torch.from_numpy(np.stack(part)) for part in assigned)
    errors = functional.binary_cross_entropy_with_logits(logits, qualities, reduction="none")
    is_person = qualities > 0
    box_errors = (1 - overlaps_of(boxes[is_person], targets[is_person])[1]) * (
        qualities.clamp(min=0.3) * weights
    )[is_person]
    return (errors * (chances - qualities).square() * weights).sum() + _BOX_WEIGHT * box_errors.sum()


def _assign(crop: Crop, places: np.ndarray, boxes: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each cell: the IoU that its score should be, its weight, and the box that it should give.

    Each person takes those cells near their centre that already do best by them (Feng et al. 2021).
    """
    qualities, targets = np.zeros(len(boxes), np.float32), np.zeros((len(boxes), 4), np.float32)
    counts = np.ones(len(boxes), bool)
    if len(crop.ignored):
        counts &= share_inside(boxes, crop.ignored) < 0.5
    if len(crop.unfit):
        counts &= iou(boxes, crop.unfit).max(axis=1) < 0.35
    if len(people := crop.people):
        reach = np.maximum(0.3 * np.column_stack([widths(people), heights(people)]), (STRIDE, 1.5 * STRIDE))
        is_near = (abs(places - centres(people)[:, None]) <= reach[:, None]).all(axis=2)
        overlaps = iou(people, boxes) + 1e-3
        merits = np.sqrt(chances) * overlaps**4 * is_near
        least = np.partition(merits, -_CELLS_A_PERSON, axis=1)[:, -_CELLS_A_PERSON, None]
        claims = overlaps * ((merits >= least) & is_near)
        qualities[:], targets[:] = claims.max(axis=0).clip(max=1), people[claims.argmax(axis=0)]
    weight = np.float32(min((_FEW / max(len(people), 1)) ** 0.5, 1))  # or crowds would drown out the rest
    return qualities, weight * (counts | (qualities > 0)), targets


def overlaps_of(boxes: torch.Tensor, others: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Row by row: the IoU, and that less the empty share of the box around both (Rezatofighi et al. 2019)."""

    def area(corners: torch.Tensor, far_corners: torch.Tensor) -> torch.Tensor:
        width, height = (far_corners - corners).clamp(min=0).unbind(1)
        return width * height

    lows, highs = torch.minimum(boxes, others), torch.maximum(boxes, others)
    common, hull = area(highs[:, :2], lows[:, 2:]), area(lows[:, :2], highs[:, 2:])
    union = area(boxes[:, :2], boxes[:, 2:]) + area(others[:, :2], others[:, 2:]) - common
    return common / union, common / union - (hull - union) / hull
