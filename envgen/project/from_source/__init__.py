"""The old place of envgen.infer."""
