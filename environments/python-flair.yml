# flair, which needs an older transformers than python.yml has. It is the reference for word
# vectors, and the environment in which the tests run flair's embeddings behind the Python worker.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  - numpy=2.*
  - pip
  - pip:
      - flair==0.15.1
      - gensim==4.4.0
      - transformers==4.57.6
      - grpcio==1.86.0
      - protobuf==7.37.1
