"""A result: its layout, and all that is read from it."""
