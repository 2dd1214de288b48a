"""Generated from proto/embank/v1 by `./dev generate`."""
