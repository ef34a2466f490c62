"""Hot loops of prediction."""
