"""What the benchmarks of reading share: their work, their peers and their contest."""
