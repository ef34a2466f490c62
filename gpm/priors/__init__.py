"""Frozen descriptions of the priors on g and on models."""
