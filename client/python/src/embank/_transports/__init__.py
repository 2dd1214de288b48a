"""The ways to carry one call to a daemon: shared memory, gRPC and a relay."""
