# Put site.yaml and passwords.env beside this file, then:
#   docker compose -f deploy/compose.yaml --profile cpu up -d      (or nvidia, or jetson)
name: palletwatch

x-service: &service
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 60s
  env_file: [{path: passwords.env, format: raw}]  # raw, or Compose would expand a $ in a password
  ports: ["8700:8700"]
  tmpfs: [/tmp]
  volumes:
    - ./site.yaml:/etc/palletwatch/site.yaml:ro
    - recordings:/var/lib/palletwatch
    - cache:/var/cache/palletwatch

services:
  cpu:
    <<: *service
    profiles: [cpu]
    build: {context: .., dockerfile: deploy/Dockerfile}
  nvidia:
    <<: *service
    profiles: [nvidia]
    build: {context: .., dockerfile: deploy/Dockerfile, args: {EXTRAS: "serve,tensorrt"}}
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]}}}
  jetson:
    <<: *service
    profiles: [jetson]
    build: {context: .., dockerfile: deploy/Dockerfile.jetson, args: [RENDER_GID]}
    runtime: nvidia

volumes:
  recordings:
  cache:
