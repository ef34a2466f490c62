"""The posterior of each coefficient: a mass at zero, and a distribution given that it is in."""
