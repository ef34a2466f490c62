"""The compiled fit, score and draws of one model."""
