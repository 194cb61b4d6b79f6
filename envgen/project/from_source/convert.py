from envgen.infer.convert import HOW_TO_INSTALL_ITSELF, convert

__all__ = ["HOW_TO_INSTALL_ITSELF", "convert"]
