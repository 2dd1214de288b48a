# The data loaders that `./dev bench` reads beside. LitData brings torchvision, which would change
# what transformers does in the other environments.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  - numpy=2.*
  - pip
  - pip:
      - litdata==0.2.78
      - pylance==15.0.0
