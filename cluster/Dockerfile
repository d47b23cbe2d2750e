# From the checkout's root: docker build --file cluster/Dockerfile --tag ids-sweeps .
# PyPI's torch brings its own CUDA libraries, so one image serves CPU and GPU nodes.
FROM python:3.14-slim

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /src/
COPY ids /src/ids
COPY sweeps /src/sweeps
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src

# Without this file in its HOME, a head asks three clouds' metadata addresses where it is.
RUN useradd --create-home --uid 1000 sweeps && echo '{}' >/home/sweeps/ray_bootstrap_config.yaml
USER 1000
WORKDIR /home/sweeps
ENV HOME=/home/sweeps \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled:// \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["sweeps", "--help"]
