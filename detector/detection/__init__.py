"""From an image to boxes: the scan, the refining stages, suppression, and the model file."""
