"""Named data sets: defining them, and reading their inputs and columns."""
