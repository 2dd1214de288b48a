"""The vectors that a caller gets, packed or padded."""
