"""The compiled integral over the variance ratio of a random intercept."""
