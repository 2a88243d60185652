"""Learning a second look, on drawn figures."""

import math

import numpy as np
import pytest

from detector.boxes import iou
from detector.features.close_ups import CHANNELS, Framing
from detector.features.learned import Wiring
from detector.features.octaves import build_octaves
from detector.search.dense.look import OUTPUTS
from detector.training import gather
from detector.training.maps.close_ups import CloseUpSampler
from detector.training.run import Run
from detector.training.scenes import Kind, Scene

torch = pytest.importorskip("torch")

from detector.training.maps import layers, network, second_look  # noqa: E402

FRAMING = Framing(32, 24, 22, 14)
WIRINGS = (
    Wiring(0, 16, stride=2),
    Wiring(1, 16, stride=2),
    Wiring(2, 16, side=1, signed=True),
    Wiring(3, 16, side=5, depthwise=True, signed=True),
    Wiring(4, 32, side=1),
    Wiring(5, 32, depthwise=True),
    Wiring(6, 16, side=1, plus=3, signed=True),
    Wiring(7, 32, side=1),
    Wiring(8, 32, stride=2, depthwise=True),
)


def near_and_far(people, rng):
    """Boxes that are somewhat off these people, and then boxes beside them."""
    sides = np.tile(people[:, 2:] - people[:, :2], 2)
    return np.vstack(
        [people + sides * rng.uniform(-0.16, 0.16, people.shape), people + sides * (0.9, 0, 0.9, 0)]
    )


@pytest.mark.parametrize("floor", [0.0, -math.inf])
@pytest.mark.parametrize(("side", "stride"), [(3, 1), (5, 2)])
def test_our_layers_have_pytorchs_values_and_slopes(floor, side, stride):
    torch.manual_seed(0)
    shapes = (3, 16, 7, 4), (32, 16, 1, 1), (32, 1, side, side), (32,), (32,)
    parts = maps, mixing, own, gains, biases = [torch.randn(shape).requires_grad_() for shape in shapes]
    sums = layers.Depthwise.apply(layers.Pointwise.apply(maps, mixing), own, stride)
    ours, theirs = layers.Normalised.apply(sums, gains, biases, floor), torch.nn.functional
    sums = theirs.conv2d(theirs.conv2d(maps, mixing), own, None, stride, side // 2, groups=32)
    theirs = theirs.batch_norm(sums, None, None, gains, biases, training=True).clamp(min=floor)
    pull = torch.randn_like(ours)
    both = ([each, *torch.autograd.grad(each, parts, pull)] for each in (ours, theirs))
    torch.testing.assert_close(*both, atol=1e-4, rtol=1e-4)


def test_a_close_ups_target_is_on_its_person():
    image, person = np.zeros((300, 400, 3), np.uint8), np.array([[150.0, 60, 230, 240]])
    image[60:240, 150:230] = 255
    candidates = [(person + np.array([14, -20, 5, -8]), np.zeros(1))]
    sampler = CloseUpSampler([Scene(Kind.FRAME, image, person)], candidates, Framing(96, 64, 60, 30))
    overlaps = []
    for seed in range(100):
        pixels, target = sampler.draw(np.random.default_rng(seed))
        rows, columns = np.nonzero(pixels[..., 0] > np.ptp(pixels[..., 0]) / 2 + pixels[..., 0].min())
        bright = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
        overlaps.append(iou(bright, target[None] * (30, 60, 30, 60) + (18, 19, 18, 19)).item())
    assert np.quantile(overlaps, 0.15) > 0.9  # the rest are cut by an edge, which the close-up draws out


def test_a_look_learns_to_judge_and_fit_boxes_on_unseen_figures(figures, unseen_streets, monkeypatch):
    monkeypatch.setattr(second_look, "_RATE", 0.01)
    monkeypatch.setattr(second_look, "_PART", 8)
    data, rng = gather(figures / "frames", figures / "backgrounds"), np.random.default_rng(0)
    candidates = [(near_and_far(scene.people, rng), np.zeros(2 * len(scene.people))) for scene in data.fitted]
    torch.manual_seed(0)
    start = network.FloatNetwork(WIRINGS, CHANNELS, OUTPUTS, (4, 3))
    sampler = CloseUpSampler(data.fitted, candidates, FRAMING)
    look = second_look.learn_look(start, sampler, Run(data, rng, 1, False), 300, None)
    before, after, log_odds = [], [], []
    for image, people in unseen_streets:
        fitted, scores = look(build_octaves(image), boxes := near_and_far(people, rng))
        before += iou(boxes, people).max(axis=1).tolist()
        after += iou(fitted, people).max(axis=1).tolist()
        log_odds += scores[:, 1].tolist()
    is_near = np.array(before) > 0.5
    assert np.mean((np.array(log_odds) > 0) == is_near) > 0.9
    assert np.mean(after, where=is_near) > np.mean(before, where=is_near) + 0.05
