"""Learning the feature maps themselves, and the second look. It needs PyTorch, which nothing else does."""
