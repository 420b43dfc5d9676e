# docker compose -f docker/compose.yaml up -d --scale worker=4
# docker compose -f docker/compose.yaml run --rm pdlab run demo --scheduler tcp://scheduler:8786
# PDLAB_CONFIG=mine.yaml docker compose -f docker/compose.yaml --profile nightly up -d
#
# Inside its container a server listens on the compose network. Only the two UIs reach the host, on 127.0.0.1.
name: pdlab

x-image: &image
  image: pdlab:local
  pull_policy: never
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true

x-timing: &timing {interval: 10s, timeout: 10s, retries: 12, start_period: 60s}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: pdlab
      POSTGRES_PASSWORD: &password ${PDLAB_DB_PASSWORD:-pdlab}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pdlab, --dbname, mlflow]

  prefect:
    <<: *image
    restart: unless-stopped
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PGPASSWORD: *password
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://pdlab@postgres:5432/prefect
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
    ports: ["127.0.0.1:4200:4200"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]

  mlflow:
    <<: *image
    restart: unless-stopped
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --backend-store-uri=postgresql+psycopg2://pdlab@postgres:5432/mlflow
      - --artifacts-destination=/var/lib/mlflow
      # This list replaces MLflow's own; a request for any other host gets 403.
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      PGPASSWORD: *password
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_MODEL_CATALOG_URI: ""
    volumes: ["mlflow:/var/lib/mlflow"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

  scheduler:
    <<: *image
    restart: unless-stopped
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]

  worker:
    <<: *image
    restart: unless-stopped
    command:
      - dask
      - worker
      - tcp://scheduler:8786
      - --nthreads=1
      - --memory-limit=${PDLAB_WORKER_MEMORY:-4GB}
      - --no-dashboard
      - --dashboard-address=127.0.0.1:8790
    deploy: {replicas: 2}
    depends_on: {scheduler: {condition: service_healthy}}
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8790/health')"]

  pdlab: &run
    <<: *image
    profiles: [run]
    entrypoint: [pdlab]
    command: [run, demo, --scheduler, "tcp://scheduler:8786"]
    working_dir: /input
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      MLFLOW_TRACKING_URI: http://mlflow:5000
      PDLAB_NOTIFY: ${PDLAB_NOTIFY:-}
    volumes:
      - home:/var/lib/pdlab
      - ${PDLAB_INPUT:-.}:/input:ro
    depends_on:
      prefect: {condition: service_healthy}
      mlflow: {condition: service_healthy}
      worker: {condition: service_healthy}

  nightly:
    <<: *run
    profiles: [nightly]
    restart: unless-stopped
    command:
      - schedule
      - ${PDLAB_CONFIG:-demo}
      - --scheduler=tcp://scheduler:8786
      - --cron=${PDLAB_CRON:-0 2 * * *}

volumes:
  postgres:
  mlflow:
  home:
