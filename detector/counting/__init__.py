"""Counting tracked people at lines and in zones, and the runs of `detector track` and `detector count`."""

lazy from detector.counting.recounting import count
lazy from detector.counting.shapes import Line, Zone
lazy from detector.counting.tracking import TrackOptions, track

__all__ = ["Line", "TrackOptions", "Zone", "count", "track"]
