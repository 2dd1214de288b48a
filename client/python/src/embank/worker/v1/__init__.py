"""Generated from proto/embank/worker/v1 by `./dev generate`."""
