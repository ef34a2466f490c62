"""Bayesian variable selection and model averaging for linear regression.

Public names load on first use, so importing gpm loads neither PyMC nor matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
