"""From a request to a generated folder: plan it, lock it, and write it."""
