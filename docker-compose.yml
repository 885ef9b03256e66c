# PostgreSQL and the server; `--profile dask` adds a cluster. See docs/deployment.md.
name: regio

x-regio: &regio
  build: .
  init: true
  restart: unless-stopped

x-dask: &dask
  <<: *regio
  profiles: [dask]
  networks: [cluster]
  healthcheck:
    test: [CMD, env, no_proxy=127.0.0.1, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
    interval: 10s
    start_period: 1m

services:
  database:
    image: pgvector/pgvector:pg18
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=2GB]
    environment:
      POSTGRES_USER: regio
      POSTGRES_PASSWORD: &password ${REGIO_DATABASE_PASSWORD:?choose a password, in .env}
    volumes: ["database:/var/lib/postgresql"]
    networks: [store]
    shm_size: 1gb  # for building an index on several cores
    healthcheck:
      # Over TCP, which stays closed while the image sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, regio]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  server:
    <<: *regio
    # There is no TLS here, so the ports are published on the host's loopback only.
    command: [regio, serve, /photos, --host, 0.0.0.0, --behind-proxy]
    ports: ["127.0.0.1:7340:7340", "127.0.0.1:7341:7341"]
    environment:
      REGIO_DATABASE: postgresql://regio@database/regio
      PGPASSWORD: *password
      REGIO_SCHEDULER: ${REGIO_SCHEDULER:-}
    volumes:
      - data:/data
      - cache:/home/regio/.cache
      - type: bind
        source: ${REGIO_PHOTOS:?name the folder of photos, in .env}
        target: /photos
        read_only: true
    networks: [default, store, cluster]
    depends_on:
      database: {condition: service_healthy}
      scheduler: {condition: service_healthy, required: false}
    stop_grace_period: 40s

  scheduler:
    <<: *dask
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: *dask
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    volumes: ["cache:/home/regio/.cache"]  # the model, which the server downloads
    depends_on:
      scheduler: {condition: service_healthy}

networks:
  store: {internal: true}
  cluster: {internal: true}  # Dask runs whatever it is sent

volumes:
  database:
  data:
  cache:
