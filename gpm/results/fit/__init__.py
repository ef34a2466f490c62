"""How well the averaged model fits the rows."""
