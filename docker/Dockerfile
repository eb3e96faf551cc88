# Two targets, `gateway` and `worker`, each with DEVICE=cpu or DEVICE=cuda. From the repository's root:
#
#     docker build -f docker/Dockerfile --target worker --build-arg DEVICE=cuda .
#
# The CUDA libraries come as Python packages, so both devices share one base; the host supplies the driver.

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1


FROM base AS builder
RUN pip install --no-cache-dir uv==0.13.15 && uv venv /opt/venv
ENV VIRTUAL_ENV=/opt/venv \
    UV_COMPILE_BYTECODE=1 \
    UV_LINK_MODE=copy
WORKDIR /src
COPY . .


FROM builder AS gateway-packages
ARG DEVICE=cpu
RUN --mount=type=cache,target=/root/.cache/uv \
    uv pip install ".[heic]" \
    && if [ "$DEVICE" = cuda ]; then scripts/use-gpu /opt/venv; fi


FROM builder AS worker-packages
ARG DEVICE=cpu
# The default build of torch brings several gigabytes of CUDA with it.
RUN --mount=type=cache,target=/root/.cache/uv \
    if [ "$DEVICE" = cuda ]; then \
        uv pip install ".[train,heic]" && scripts/use-gpu /opt/venv; \
    else \
        uv pip install --torch-backend cpu ".[train,heic]"; \
    fi


FROM base AS runtime
# For the text in SVG drawings.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home grouptalk \
    && install --directory --owner grouptalk --group grouptalk /data /cache /secrets
ENV GROUPTALK_HOME=/data \
    GROUPTALK_CACHE=/cache
USER 10001
WORKDIR /data


FROM runtime AS worker
COPY --from=worker-packages /opt/venv /opt/venv
CMD ["grouptalk", "worker"]


FROM runtime AS gateway
COPY --from=gateway-packages /opt/venv /opt/venv
EXPOSE 8000
CMD ["grouptalk", "serve", "--host", "0.0.0.0", "--no-worker"]
