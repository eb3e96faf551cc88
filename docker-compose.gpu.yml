# Captions and trains on an NVIDIA GPU; the host needs the NVIDIA Container Toolkit.
#
#     docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build

x-gpu: &gpu
  build:
    args:
      DEVICE: cuda
  environment:
    GROUPTALK_DEVICE: cuda # an error, not a silent move to the CPU, when the GPU cannot be used
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: all
            capabilities: [gpu]

services:
  gateway: *gpu
  worker: *gpu
