"""Giving each person one id through a video. docs/tracking.md explains how."""

LONGEST_ABSENCE = 10.0  # seconds after which an id that has not been given never returns
