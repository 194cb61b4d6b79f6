from envgen.infer.attempts import Attempts

__all__ = ["Attempts"]
