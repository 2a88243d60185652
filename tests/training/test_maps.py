"""Learning feature maps, on drawn figures."""

from dataclasses import replace

import numpy as np
import pytest

from detector import InputError
from detector.boxes import iou
from detector.features.learned import Network, Views
from detector.features.octaves import build_octaves
from detector.kernels.scratch import scratch
from detector.search.dense.search import DenseSearch
from detector.training import gate, gather, load_model
from detector.training.maps.crops import CropSampler
from detector.training.run import Run
from detector.training.scenes import Kind, Scene

torch = pytest.importorskip("torch")

from detector.training.maps import learner, learning, loss, network, quantising  # noqa: E402


@pytest.fixture(scope="module")
def data(figures):
    return gather(figures / "frames", figures / "backgrounds")


def learned(data, steps, checkpoint=None, threads=2, seed=0):
    return learning.learn_maps(Run(data, np.random.default_rng(seed), threads, False), steps, checkpoint)


def test_a_crops_box_is_on_its_person():
    image = np.zeros((300, 400, 3), np.uint8)
    image[60:240, 150:230] = 255
    sampler = CropSampler([Scene(Kind.FRAME, image, np.array([[150.0, 60, 230, 240]]))])
    crops = [sampler.draw(128, np.random.default_rng(seed)) for seed in range(60)]
    overlaps = []
    for crop in filter(lambda crop: len(crop.people), crops):
        left, top, right, bottom = crop.people[0].round().astype(int)
        grey = crop.image.mean(axis=2)
        overlaps.append((grey[top:bottom, left:right] > grey.min() + 30).mean())
    assert len(overlaps) > 40 and min(overlaps) > 0.9


def test_the_giou_is_its_formula():
    boxes, others = torch.tensor([[0, 0, 2, 2], [0, 0, 1, 1.0]]), torch.tensor([[1, 1, 3, 3], [2, 0, 3, 1.0]])
    assert np.allclose(loss.overlaps_of(boxes, others), [[1 / 7, 0], [1 / 7 - 2 / 9, -1 / 3]])


def test_new_maps_find_unseen_figures(data, unseen_streets, monkeypatch):
    monkeypatch.setattr(learning, "_PART", 4)
    monkeypatch.setattr(learning, "_SAMPLE", 48)
    search = DenseSearch(*learned(data, 120), (13,), 34, -3)
    best = [iou(people, search.find(image, 50)[0][:4]).max(axis=1) for image, people in unseen_streets]
    assert np.mean(np.concatenate(best) > 0.6) > 0.85


def test_a_new_gate_loses_no_figure_and_shuts_most_cells(data, unseen_streets, monkeypatch):
    monkeypatch.setattr(gate, "_LEAST_ROWS", 1)
    plain = replace(load_model("any-pose").search, gate=None, rescorers=(), least_log_odds=-2.5)
    gated, shares = gate.with_gate(plain, Run(data, np.random.default_rng(0), 2, False, any_pose=True)), []
    for image, _ in unseen_streets:
        (boxes, scores), octaves = plain.find(image, 50), build_octaves(image)
        assert (iou(boxes[scores > -0.5], gated.find(image, 50)[0]).max(axis=1) > 0.9).all()
        (views,) = gated.views(octaves.size, 50, np.inf, None)
        shares.append(gated.fill(gated.network.maps(views, scratch), octaves, views, 1).mean())
    assert np.mean(shares) < 0.5


def test_a_resumed_run_on_other_threads_gives_the_same_maps(data, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_PART", 2)
    monkeypatch.setattr(learning, "_SAMPLE", 16)
    monkeypatch.setattr(learning, "_CHECKPOINT_SECONDS", 0)
    whole, step, taken = learned(data, 4), learner.Learner.step, []

    def stopping(self, number, *settings):
        taken.append(number)
        if taken == [0, 1, 2]:
            raise KeyboardInterrupt
        return step(self, number, *settings)

    monkeypatch.setattr(learner.Learner, "step", stopping)
    with pytest.raises(KeyboardInterrupt):
        learned(data, 4, tmp_path / "checkpoint")
    with pytest.raises(InputError, match="other data or settings"):
        learned(data, 4, tmp_path / "checkpoint", seed=1)
    resumed = learned(data, 4, tmp_path / "checkpoint", threads=1)
    assert taken == [0, 1, 2, 2, 3] and np.array_equal(whole[1].weights, resumed[1].weights)
    (tmp_path / "checkpoint").write_text("cut")
    with pytest.raises(InputError, match="damaged"):
        learned(data, 4, tmp_path / "checkpoint")


def test_the_shipped_maps_are_the_same_in_floating_point_and_back(clip_frames):
    search, image = load_model("any-pose").search, clip_frames[0][64:448, 256:].copy()
    inputs = network.as_inputs([image, *clip_frames[10::9, 192:, :512]])

    def outputs(maps, head):
        values, _ = maps(build_octaves(image), Views(np.array([[0.0, 0, 1]]), np.array([[96, 128]]), None))[
            -1
        ]
        return values.reshape(50, 66, -1)[1:-1, 1:-1] @ (head.weights.T * head.factors[0]) + head.factors[1]

    real, shipped = (
        quantising.unquantised(search.network, search.head, inputs),
        outputs(search.network, search.head),
    )
    layers, head = quantising.quantised(real, inputs)
    for other in real(inputs)[0].detach().numpy(), outputs(Network(layers), head):
        assert (np.sqrt(np.square(other - shipped).mean(axis=(0, 1))) < 0.15 * shipped.std(axis=(0, 1))).all()
