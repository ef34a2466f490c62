"""The likelihoods. Everything else reaches a response's distribution through `base.py`."""
