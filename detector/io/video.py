"""Video files and streams."""

VIDEO_SUFFIXES = frozenset({".mp4", ".avi"})
