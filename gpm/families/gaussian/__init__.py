"""Normal errors, where least squares gives every score and draw in closed form."""
