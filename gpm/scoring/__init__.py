"""Bayes factors for the fast engines: quadrature over g, and tables of its results."""
