"""Other trackers, and TrackEval's HOTA (Luiten et al. 2021), as peers.

Their Python needs what yolox_peer.py does, and av, trackers and trackeval. Tracks are rows of MOTChallenge's
frame, id, left, top, width and height.
"""

import itertools
import sys
import time
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import yolox_peer
from peer_process import Process, serve
from scipy.optimize import linear_sum_assignment

LEAST_CONFIDENCE = 0.1
PLAIN, WITH_FRAMES = ("SORT", "ByteTrack", "OCSORT", "CBIoU"), ("BoTSORT", "McByte")


class Peers(Process):
    def __init__(self, python: Path, weights: Path) -> None:
        super().__init__(python, __file__, weights)

    def yolox(self, video: Path, frames: int | None) -> tuple[float, list]:
        """YOLOX-nano with BoT-SORT: processor seconds a frame, decoding included, and its tracks."""
        return self._ask(task="yolox", video=str(video), frames=frames)

    def trackers(self, video: Path, sightings: list[list]) -> dict[str, list]:
        """Each tracker's tracks, from each frame's rows of corners and a confidence."""
        return self._ask(task="trackers", video=str(video), sightings=sightings)

    def hota(self, labels: Path, tracks: list) -> float:
        return self._ask(task="hota", labels=str(labels), tracks=tracks)


def mot_rows(number: int, ids: np.ndarray, xyxy: np.ndarray) -> list:
    return np.c_[np.full(len(ids), number + 1), ids, xyxy[:, :2] + 1, xyxy[:, 2:] - xyxy[:, :2]].tolist()


def updated(tracker: Any, number: int, found: np.ndarray, *image: np.ndarray) -> list:
    from supervision import Detections

    found = found[found[:, 4] > LEAST_CONFIDENCE]
    tracked = tracker.update(Detections(found[:, :4], confidence=found[:, 4]), *image)
    if not len(tracked):
        return []
    tracked = tracked[tracked.tracker_id >= 0]
    return mot_rows(number, tracked.tracker_id + 1, tracked.xyxy)


def pictures(video: str) -> tuple[float, Any]:
    stream = av.open(video).streams.video[0]
    stream.codec_context.thread_count = 1
    return float(stream.average_rate), (
        each.to_ndarray(format="bgr24") for each in stream.container.decode(stream)
    )


def yolox(video: str, frames: int | None) -> tuple[float, list]:
    from trackers import BoTSORTTracker

    network, (rate, images) = yolox_peer.load(sys.argv[1]), pictures(video)
    tracker, rows, start = BoTSORTTracker(frame_rate=rate, enable_cmc=False), [], time.process_time()
    for number, image in enumerate(itertools.islice(images, frames)):
        rows += updated(tracker, number, np.column_stack(yolox_peer.people_in(network, image)))
    return (time.process_time() - start) / (number + 1), rows


def trackers(video: str, sightings: list[list]) -> dict[str, list]:
    import trackers

    rate, images = pictures(video)
    made = {name: getattr(trackers, f"{name}Tracker")(frame_rate=rate) for name in PLAIN + WITH_FRAMES}
    rows: dict[str, list] = {name: [] for name in made}
    for number, (image, found) in enumerate(zip(images, sightings, strict=True)):
        for name, tracker in made.items():
            rows[name] += updated(
                tracker, number, np.reshape(found, (-1, 5)), *[image] * (name in WITH_FRAMES)
            )
    return rows


def hota(labels: str, tracks: list) -> float:
    """As in MOTChallenge, a box that matches a label marked 0 is dropped."""
    from trackeval.datasets import MotChallenge2DBox
    from trackeval.metrics import HOTA

    truth, found = np.loadtxt(labels, delimiter=",", ndmin=2, usecols=range(7)), np.reshape(tracks, (-1, 6))
    data: dict[str, Any] = {"gt_ids": [], "tracker_ids": [], "similarity_scores": []}
    for frame in range(1, int(truth[:, 0].max()) + 1):
        people, boxes = truth[truth[:, 0] == frame], found[found[:, 0] == frame]
        overlaps, counts = (
            MotChallenge2DBox._calculate_box_ious(people[:, 2:6], boxes[:, 2:]),
            people[:, 6] != 0,
        )
        pairs = zip(*linear_sum_assignment(overlaps * (overlaps >= 0.5), maximize=True), strict=True)
        dropped = [box for person, box in pairs if overlaps[person, box] >= 0.5 and not counts[person]]
        data["gt_ids"].append(people[counts, 1].astype(int))
        data["tracker_ids"].append(np.delete(boxes[:, 1], dropped).astype(int))
        data["similarity_scores"].append(np.delete(overlaps[counts], dropped, axis=1))
    for side in "gt", "tracker":
        ids, every = data[f"{side}_ids"], np.concatenate(data[f"{side}_ids"])
        known = np.unique(every)
        data[f"{side}_ids"] = [known.searchsorted(each) for each in ids]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(known), len(every)
    return 100 * HOTA().eval_sequence(data)["HOTA"].mean()


if __name__ == "__main__":
    cv2.setNumThreads(1)
    serve(lambda task, **request: {"yolox": yolox, "trackers": trackers, "hota": hota}[task](**request))
