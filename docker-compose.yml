# NATS, a hub, and an agent for this host's GPUs. docs/hub.md explains it.
name: gpudyno

x-token: &token
  GPUDYNO_TOKEN: ${GPUDYNO_TOKEN:?set GPUDYNO_TOKEN to a long random string}

services:
  nats:
    image: nats:2-alpine
    command: [--config, /etc/nats/gpudyno.conf]
    environment:
      # The quotes make NATS read it as a string even if it starts with a digit.
      NATS_TOKEN: '"${GPUDYNO_TOKEN}"'
    ports: ["${GPUDYNO_BIND:-127.0.0.1}:4222:4222"]
    volumes:
      - log:/data
      - ./deploy/nats.conf:/etc/nats/gpudyno.conf:ro
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 5s
    restart: unless-stopped

  hub:
    build: .
    command: [serve, --listen, "0.0.0.0:7600", --nats, "nats://nats:4222", --nats-advertise, "nats://${GPUDYNO_HOST:-127.0.0.1}:4222"]
    environment: *token
    ports: ["${GPUDYNO_BIND:-127.0.0.1}:7600:7600"]
    volumes: ["tables:/data"]
    depends_on:
      nats: {condition: service_healthy}
    healthcheck:
      test: [CMD, gpudyno, sql, --hub, "127.0.0.1:7600", SELECT 1]
      interval: 10s
    restart: unless-stopped

  agent:
    profiles: [gpu]
    build: .
    command: [agent, --hub, "127.0.0.1:7600"]
    environment: *token
    # As an agent on any other host does, it uses the published ports, and the host's own name.
    network_mode: host
    uts: host
    # To say whose each process on a GPU is.
    pid: host
    volumes: ["/etc/passwd:/etc/passwd:ro"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu, utility]}]
    depends_on:
      hub: {condition: service_healthy}
    restart: unless-stopped

volumes:
  log:
  tables:
