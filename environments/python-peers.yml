# The other engines that `./dev bench encode` runs. ONNX Runtime fuses attention only in the graphs
# that transformers 4 exports.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  - numpy=2.*
  - pip
  - pip:
      - transformers==4.51.3
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - openvino==2026.5.1
      - nncf==3.4.0
      - ctranslate2==4.9.5
