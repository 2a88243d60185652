"""Images, video, labels and results: files in, plain arrays out, and back."""
