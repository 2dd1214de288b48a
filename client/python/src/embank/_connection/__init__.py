"""Finding or starting a daemon, and staying connected to it."""
