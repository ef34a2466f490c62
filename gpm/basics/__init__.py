"""What every layer uses: array types, messages, checks of arguments, and workers."""
