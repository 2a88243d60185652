"""Detection over HTTP: DeepStack's API, a plain one, and a page to try them on."""
