"""The only importers of PyMC and PyTensor."""
