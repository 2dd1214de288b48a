# Gives the daemon of compose.yaml a GPU. The host needs NVIDIA's Container Toolkit.
services:
  embank:
    image: embank:cuda
    pull_policy: build
    build:
      args: { DEVICE: cuda }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
