# One image for every service but PostgreSQL, so that the run, the scheduler and the workers always match.
ARG BASE=docker.io/library/python:3.11-slim

FROM $BASE AS build
RUN python3 -m venv /opt/venv
COPY . /src
RUN /opt/venv/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgres,s3]"

FROM $BASE
RUN useradd --create-home --uid 1000 pdlab \
    && install -d -o pdlab -g pdlab /var/lib/pdlab /var/lib/mlflow
COPY --from=build /opt/venv /opt/venv
COPY docker/bin/ /usr/local/bin/
ENV PATH=/opt/venv/bin:$PATH \
    PDLAB_HOME=/var/lib/pdlab \
    NUMBA_CACHE_DIR=/home/pdlab/.cache/numba \
    DO_NOT_TRACK=true \
    MLFLOW_DISABLE_TELEMETRY=true \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
USER 1000
WORKDIR /home/pdlab
CMD ["pdlab", "--help"]
