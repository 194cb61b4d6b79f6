"""Code that runs inside other environments: Python 3.6 and later, and nothing of envgen."""
