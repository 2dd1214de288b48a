# The wheel, in an image that runs without root, on a CPU or a GPU. See docs/guides/install.md.
#
#   docker build -t embank .

FROM python:3.13-slim-bookworm AS build
COPY . /src
RUN --mount=type=cache,target=/root/.cache,sharing=locked \
    pip wheel --no-deps --wheel-dir /dist /src

FROM python:3.13-slim-bookworm
# PyPI's torch is for CUDA 13. For a driver older than 580, take 2.10.0, which is for CUDA 12.
ARG TORCH=2.16.0
RUN --mount=from=build,source=/dist,target=/dist \
    pip install --no-cache-dir "torch==$TORCH" /dist/embank-*.whl
RUN useradd --uid 10001 --user-group --home-dir /var/lib/embank embank \
    && install -d -o embank -g embank -m 700 /var/lib/embank /run/embank
ENV HF_HOME=/var/lib/embank/hub NVIDIA_DRIVER_CAPABILITIES=compute,utility
# A number, so that Kubernetes can see that it is not root.
USER 10001:10001
WORKDIR /var/lib/embank
ENTRYPOINT ["embank"]
CMD ["--help"]
