"""Drivers of the model-space sampler, on arrays."""
