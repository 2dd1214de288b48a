# The linters that `./dev lint` runs. Clippy comes with Rust, and mypy with python.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0
  - compiler-rt=22.1.0
  - clang-format=22.1.0
  - buf=1.66.0
  - ruff=0.16.9
  - shellcheck=0.11.0
