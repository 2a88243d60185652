"""Labelled images from any labelling tool. One file reads each format; `formats` recognises them."""

from detector.io.labels.sets import LabelledImage, LabelledSet, NoLabelsFound, read_labels

__all__ = ["LabelledImage", "LabelledSet", "NoLabelsFound", "read_labels"]
