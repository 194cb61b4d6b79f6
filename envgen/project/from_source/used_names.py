from envgen.infer.used_names import UsedName, bounding_names, lines_of, spelled

__all__ = ["UsedName", "bounding_names", "lines_of", "spelled"]
