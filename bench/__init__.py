"""The benchmarks behind docs/benchmarks.md. Run them with `./dev bench`."""
