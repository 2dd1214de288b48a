# What builds the conda package of deploy/conda.
channels: [conda-forge, nodefaults]
dependencies:
  - rattler-build=0.63.0
