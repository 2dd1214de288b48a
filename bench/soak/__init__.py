"""The soak: see runner.py."""
