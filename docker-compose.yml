# NATS, a hub, an agent for this host's GPUs, and a lake with Trino. docs/deploy.md explains it, and how to make the .env that it needs.
name: gpudyno

x-gpudyno: &gpudyno
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 1m
  restart: unless-stopped

# A store without a key would let anyone in, so there is one even if S3_SECRET_KEY is forgotten.
x-store-key: &store-key
  AWS_ACCESS_KEY_ID: gpudyno
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:-${NATS_HUB_PASSWORD}}

services:
  nats:
    image: nats:2-alpine
    command: [--config, /etc/nats/gpudyno.conf]
    environment:
      # The quotes make NATS read each as a string even if it starts with a digit.
      NATS_HUB_PASSWORD: '"${NATS_HUB_PASSWORD:?set it to a long random string of letters and digits}"'
      NATS_COLLECTOR_PASSWORD: '"${NATS_COLLECTOR_PASSWORD:?set it to a long random string of letters and digits}"'
    ports: ["${GPUDYNO_BIND:-127.0.0.1}:4222:4222"]
    volumes:
      - log:/data
      - ./deploy/nats.conf:/etc/nats/gpudyno.conf:ro
      - ./deploy/nats-users.conf:/etc/nats/nats-users.conf:ro
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 5m
    stop_grace_period: 1m
    restart: unless-stopped

  hub:
    <<: *gpudyno
    hostname: hub
    command: [serve, --listen, "0.0.0.0:7600"]
    environment:
      GPUDYNO_TOKEN: ${GPUDYNO_TOKEN:?set it to a long random string}
      GPUDYNO_NATS: nats://hub:${NATS_HUB_PASSWORD}@nats:4222
      GPUDYNO_NATS_ADVERTISE: nats://collector:${NATS_COLLECTOR_PASSWORD}@${GPUDYNO_HOST:-127.0.0.1}:4222
      # Setting S3_SECRET_KEY has the hub use the services of the profile lake.
      <<: *store-key
      AWS_ENDPOINT_URL: http://store:8333
      AWS_REGION: us-east-1
      GPUDYNO_LAKE: ${S3_SECRET_KEY:+s3://gpus/lake}
      GPUDYNO_TRINO: ${S3_SECRET_KEY:+http://trino:8080}
    ports: ["${GPUDYNO_BIND:-127.0.0.1}:7600:7600"]
    volumes: ["tables:/data"]
    depends_on:
      nats: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, --fail, --silent, --show-error, "http://127.0.0.1:7600/healthz"]
      interval: 10s
      start_period: 5m

  agent:
    <<: *gpudyno
    profiles: [gpu]
    # Only root gets a container's capabilities, so the script starts as root and goes on as user 10001 with SYSLOG alone.
    # NVIDIA's toolkit shows MIG instances only to a container that has SYS_ADMIN.
    user: "0"
    entrypoint: [start-agent.sh]
    cap_add: [SETUID, SETGID, SYSLOG, SYS_ADMIN]
    devices: ["/dev/kmsg:/dev/kmsg:r"]
    command: [agent, --metrics-listen, "127.0.0.1:9400"]
    environment:
      GPUDYNO_HUB: http://127.0.0.1:7600
      # Only a hub that runs can issue it, so it cannot be required from the start.
      GPUDYNO_TOKEN: ${GPUDYNO_AGENT_TOKEN:-}
      NVIDIA_MIG_MONITOR_DEVICES: all
    # As an agent on any other host does, it uses the published ports, and the host's own name.
    network_mode: host
    uts: host
    # To say whose each process on a GPU is.
    pid: host
    volumes:
      - spool:/spool
      - /etc/passwd:/etc/passwd:ro
      - /var/log/pods:/var/log/pods:ro
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu, utility]}]
    depends_on:
      hub: {condition: service_started}
    healthcheck:
      test: [CMD-SHELL, "curl --fail --silent http://127.0.0.1:9400/metrics | grep -q '^gpudyno_gpu_up.* 1$$'"]
      interval: 30s
      start_period: 2m

  store:
    image: chrislusf/seaweedfs:4.18
    profiles: [lake]
    command: [mini, -dir=/data, -admin.ui=false, -webdav=false]
    environment: *store-key
    # Only S3 is published, because the store's other ports ask for no key.
    ports: ["${GPUDYNO_BIND:-127.0.0.1}:8333:8333"]
    volumes: ["lake:/data"]
    restart: unless-stopped

  # Trino asks for no password, so its port is not published.
  trino:
    image: trinodb/trino:434
    profiles: [lake]
    environment:
      <<: *store-key
      GPUDYNO_TOKEN: ${GPUDYNO_READER_TOKEN:-}
    volumes: ["./deploy/trino:/etc/trino/catalog:ro"]
    depends_on: [hub, store]
    restart: unless-stopped

volumes:
  lake:
  log:
  tables:
  spool:
