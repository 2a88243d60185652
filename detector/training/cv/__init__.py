"""Cross-validation of whole detectors on labelled frames. `evaluation.cv` does that of crops."""
