# A real Prometheus, which `./dev test --all` points at a daemon.
channels: [conda-forge, nodefaults]
dependencies:
  - prometheus=2.34.0
