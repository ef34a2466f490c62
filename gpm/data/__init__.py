"""From the user's data to validated terms and sufficient statistics."""
