"""A lock in the formats of other tools: plain conda, pixi, Docker and Apptainer."""
