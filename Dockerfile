# The programs, in an image that runs without root. See docs/guides/install.md.
#
#   docker build -t embank .
#   docker build -t embank:cuda --build-arg DEVICE=cuda .

FROM mambaorg/micromamba:2 AS micromamba

# Builds the conda package, and installs it with its libraries into /opt/embank.
FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
COPY environments/package.yml /tmp/package.yml
RUN micromamba create --yes --quiet --prefix /opt/tools --file /tmp/package.yml

ARG DEVICE=cpu
# The override lets the CUDA libraries install where there is no driver.
ENV CONDA_OVERRIDE_CUDA=13.0 EMBANK_DEVICE=$DEVICE EMBANK_BUILD_CACHE=/root/.cache/embank
COPY . /src
RUN --mount=type=cache,target=/root/.cache,sharing=locked \
    /opt/tools/bin/rattler-build build --recipe /src/deploy/conda --channel conda-forge \
    --output-dir /channel --no-build-id
RUN micromamba create --yes --quiet --prefix /opt/embank \
    --override-channels --channel /channel --channel conda-forge /channel::embank \
    && rm -r /opt/embank/include && find /opt/embank -name '*.a' -delete

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/embank embank \
    && install -d -o embank -g embank -m 700 /var/lib/embank /run/embank
COPY --from=build /opt/embank /opt/embank
ENV PATH=/opt/embank/bin:$PATH HF_HOME=/var/lib/embank/hub
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# A number, so that Kubernetes can see that it is not root.
USER 10001:10001
WORKDIR /var/lib/embank
ENTRYPOINT ["embank"]
CMD ["--help"]
