"""Bayesian variable selection and model averaging for regression.

Public names load on first use, so importing gpm loads neither PyMC nor matplotlib.
"""

import importlib.util

import lazy_loader

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
if importlib.util.find_spec("sklearn") is None:  # `import *` and help() load every listed name.
    __all__ = [name for name in __all__ if name not in ("BMAClassifier", "BMARegressor")]


def __dir__() -> list[str]:
    return list(__all__)
