"""Hot loops of the normal model."""
