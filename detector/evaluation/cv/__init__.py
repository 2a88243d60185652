"""Cross-validation of the learners on crops: which is best, by how much, and whether that is chance."""
