"""Measures how well LLM agents choose a tabular data synthesizer.

The names in `__init__.pyi` are the public API; everything else may change. Each is imported when
it is first used, so that importing the package loads nothing heavy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
