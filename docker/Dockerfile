# From the project's root: docker build --platform linux/amd64 -f docker/Dockerfile -t matchlake .
FROM mambaorg/micromamba:2.3.2 AS store
RUN micromamba create --yes --prefix /tmp/store --channel conda-forge seaweedfs

# Python 3.13 and Java 17 give Spark 3.5, on which SynapseML trains across the workers.
FROM python:3.13-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 matchlake \
    && install --directory --owner matchlake /data
COPY --from=ghcr.io/astral-sh/uv:0.14.1 /uv /usr/local/bin/
COPY --from=store /tmp/store/bin/weed /usr/local/bin/
COPY docker/bin /usr/local/bin/

WORKDIR /src
COPY . .
ENV UV_PYTHON=3.13 UV_PROJECT_ENVIRONMENT=/opt/venv PATH=/opt/venv/bin:$PATH PYSPARK_PYTHON=/opt/venv/bin/python
# The jars are fetched now, so that a container starts with no network.
RUN uv sync --frozen --no-cache --no-dev --no-editable --extra mlflow --extra replays \
    && matchlake jars --s3 --to /opt/jars \
    && rm -rf /root/.ivy2
ENV MATCHLAKE_JARS=/opt/jars

USER 10001
WORKDIR /data
ENTRYPOINT ["tini", "--"]
CMD ["matchlake", "--help"]
