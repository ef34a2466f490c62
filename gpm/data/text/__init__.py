"""What a column of text holds: a quantity, dates, times, or the levels of a factor."""
