# A fleet on one machine. docs/operations/fleet.md says how to make the .env file that it needs.
name: harvester

x-harvester: &harvester
  build: .
  init: true
  restart: unless-stopped
  environment:
    HARVESTER_DATABASE_URL: postgresql://harvester:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/harvester
    HARVESTER_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    HARVESTER_FLOWER_AUTH: operator:${FLOWER_PASSWORD:?set it in .env}
    HARVESTER_FLOWER_URL: ${HARVESTER_FLOWER_URL:-http://127.0.0.1:5555/}
    HARVESTER_ARCHIVE: ${HARVESTER_ARCHIVE:-/data/archive}
    HARVESTER_WORK_FOLDER: /data/work
    HARVESTER_ALLOW_NETWORKS:
    HARVESTER_LEASE_SECONDS:
    HARVESTER_GRACE_SECONDS:
    HARVESTER_MIN_FREE_DISK:
    HARVESTER_SECRET_KEY:
    HARVESTER_OPENSEARCH_URL: # http://opensearch:9200, with the profile opensearch
    HARVESTER_REPLAY_URL:
    HARVESTER_REPLAY_SERVER: ${HARVESTER_REPLAY_SERVER:-http://localhost:8090}
    # A proxy on this machine reaches the console from one of Docker's networks, and nobody else can reach it.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1,172.16.0.0/12,192.168.0.0/16}
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
    AWS_ENDPOINT_URL_S3:
    AWS_CA_BUNDLE: # inside the container, such as /certificates/ours.pem
  volumes:
    - archive:/data/archive
    - work:/data/work
    - ${CERTIFICATES:-certificates}:/certificates:ro
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

# Compose has no wildcard for HARVESTER_LOGIN_*, so the workers and the scheduler are given the whole file.
x-env-file: &env-file
  - path: .env
    required: false

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 30s

services:
  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    shm_size: 256m
    command: [postgres, -c, max_connections=500]  # docs/operations/fleet.md says how many a fleet needs
    environment:
      POSTGRES_USER: harvester
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, harvester]
      interval: 3s

  redis:
    image: redis:7.0-bookworm
    restart: unless-stopped
    # Nothing is saved: Redis holds only what may be lost.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 3s

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    profiles: [opensearch]
    restart: unless-stopped
    # It has no login and holds withdrawn text too, so it publishes no port. Only the other services can reach it.
    environment:
      discovery.type: single-node
      indices.query.bool.max_clause_count: 100000 # Each rule with dates of its own takes a few.
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms${OPENSEARCH_HEAP:-2g} -Xmx${OPENSEARCH_HEAP:-2g}
    ulimits:
      nofile: 65536
    volumes:
      - opensearch:/usr/share/opensearch/data
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]
      start_period: 2m

  migrate:
    <<: *harvester
    command: [db, upgrade]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  scheduler:
    <<: *harvester
    command: [scheduler, --metrics, "0.0.0.0:9100"]
    env_file: *env-file
    ports:
      - 127.0.0.1:9100:9100
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9100/health')"]

  worker:
    <<: *harvester
    command: [worker, --autoscale, "${WORKER_PROCESSES:-4},1", --metrics, "0.0.0.0:9101"]
    env_file: *env-file
    stop_grace_period: 2m # for the last uploads
    deploy:
      replicas: ${WORKERS:-1}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9101/health')"]

  browser-worker:
    <<: *harvester
    build:
      context: .
      args:
        EXTRAS: fleet,s3,datasets,browser
        PACKAGES: chromium fonts-liberation fonts-noto-cjk fonts-noto-color-emoji fonts-noto-core
    command: [worker, --channel, browser, --concurrency, "${BROWSER_PROCESSES:-1}", --metrics, "0.0.0.0:9102"]
    env_file: *env-file
    stop_grace_period: 2m
    # Chromium's sandbox needs namespaces and chroot, which Docker's seccomp profile allows only with these two.
    # The worker is not root and cannot gain privileges, so it never holds them.
    cap_drop: [ALL]
    cap_add: [SYS_ADMIN, SYS_CHROOT]
    security_opt: ["no-new-privileges:true"]
    deploy:
      replicas: ${BROWSER_WORKERS:-1}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9102/health')"]

  console:
    <<: *harvester
    command: [serve, --address, "0.0.0.0", --port, "8080"]
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/health')"]

  replay:
    <<: *harvester
    build:
      context: .
      args:
        PYWB: pywb==2.10.0
    command: [replay, --sign-in, --address, "0.0.0.0", --port, "8090"]
    ports:
      - 127.0.0.1:8090:8090
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8090/health')"]

  flower:
    <<: *harvester
    command: [flower, --address, "0.0.0.0", --port, "5555"]
    ports:
      - 127.0.0.1:5555:5555
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  postgres:
  opensearch:
  archive:
  work:
  certificates: # empty, and used unless CERTIFICATES names a folder
