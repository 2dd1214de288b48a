"""What the tests run in other processes, often under another Python."""
