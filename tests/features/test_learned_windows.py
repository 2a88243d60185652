import numpy as np

from detector.boxes import around
from detector.detection.model_file import load_model
from detector.features import Learned
from detector.features.learned import Views
from detector.features.octaves import build_octaves
from detector.search.cascade.fitting import fitted_boxes
from detector.search.dense.windows import slide

DENSE = load_model("any-pose").search


def test_the_network_is_the_any_pose_models():
    for ours, theirs in zip(Learned().network.layers, DENSE.network.layers, strict=True):
        assert ours.wiring == theirs.wiring and all(map(np.array_equal, ours[1:], theirs[1:], strict=True))


def test_windows_have_the_dense_searchs_cells_and_boxes(clip_frames):
    octaves, corner, features = build_octaves(clip_frames[0]), np.array([200.0, 100, 1.5]), Learned()
    rows, columns = 20, 30
    size = np.array([[rows + 11, columns + 7]])  # with two cells all round
    view = Views(np.array([[176.0, 76, 1.5]]), 2 * size, np.array([[0.0, 0, 999, 999]]))
    network = DENSE.network
    dense = slide(
        network(octaves, view),
        network.halvings,
        DENSE.head,
        [len(network.layers)],
        view,
        -np.inf,
        octaves.size,
    )
    cells, odds, boxes = (
        array.reshape(*size[0], -1)[2:, 2:] for array in (dense.features, dense.log_odds, dense.boxes)
    )
    maps = features.maps(octaves, corner, rows, columns)
    places = np.argwhere(np.ones((rows, columns)))
    starts = places @ (maps.stride, 1)
    windows = np.c_[corner[:2] + 1.5 * (8 * places[:, ::-1] + (16, 32)), np.full(len(places), 1.5)]
    fitted = fitted_boxes(DENSE.head, features.shape, maps, starts, windows)
    for (y, x), values, box in zip(places, maps.read(starts), fitted, strict=True):
        assert np.array_equal(values, cells[y : y + 8, x : x + 4].transpose(2, 0, 1).ravel())
        middle = np.s_[y + 3 : y + 5, x + 1 : x + 3]
        assert np.allclose(box, boxes[middle].reshape(4, 4)[odds[middle].argmax()])


def test_a_cut_window_is_most_like_the_scans_at_its_own_place(clip_frames):
    octaves, corner, features = build_octaves(clip_frames[0]), np.array([200.0, 100, 1.5]), Learned()
    maps, places = features.maps(octaves, corner, 12, 12), np.argwhere(np.ones((12, 12)))
    scanned = maps.read(places @ (maps.stride, 1))
    shifts = np.argwhere(np.ones((4, 4))) / 8  # one lies in the coarser cells as the scan's window does
    numbers, likenesses = np.arange(30, 120, 7), []
    for middle in corner[:2] + 1.5 * (8 * places[numbers, ::-1] + (16, 32)):
        cut = features.cut(octaves, around(middle + shifts, np.full(16, 75)))
        likenesses.append(np.corrcoef(cut, scanned)[:16, 16:].max(axis=0))
    # On bare ground a window may be more like its neighbour.
    assert np.mean(np.argmax(likenesses, axis=1) == numbers) > 0.7
    assert np.median(np.max(likenesses, axis=1)) > 0.9


def test_crops_become_rows_of_bytes(clip_frames):
    crops = clip_frames[:3, 200:328, 300:364]
    rows = Learned().transform(crops)
    assert rows.shape == (3, 48 * 8 * 4) and rows.dtype == np.uint8
    assert np.array_equal(Learned().transform(crops[1:2])[0], rows[1])
