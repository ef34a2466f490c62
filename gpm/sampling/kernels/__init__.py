"""The moves of the model-space sampler. `docs/sampling.md` says why each is valid."""
