# Gives the daemon of compose.yaml a GPU. The host needs NVIDIA's Container Toolkit.
services:
  embank:
    environment:
      EMBANK_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
