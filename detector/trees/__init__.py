"""Binning, the one tree grower, and the one flat form of an ensemble. Knows nothing of images."""
