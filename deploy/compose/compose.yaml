# A daemon for the trainers on this host, and for other services of this file at embank:7117.
#
#   export EMBANK_TOKEN=$(openssl rand -hex 32)   # clients read the same variable
#   docker compose up --detach --wait
#
# For a GPU, add `-f compose.yaml -f cuda.yaml` before `up`.
name: embank
services:
  embank:
    build: ../..
    command:
      - serve
      - --model=${MODEL:-sentence-transformers/all-MiniLM-L6-v2}
      - --store=/var/lib/embank/store
      - --listen=0.0.0.0:7117
    environment:
      EMBANK_DEVICE: cpu # Otherwise a card that the container was not given is an error.
      EMBANK_TOKEN: ${EMBANK_TOKEN:?set it to a secret, which clients must then give}
    ports: ["127.0.0.1:7117:7117"]
    volumes: ["data:/var/lib/embank"]
    healthcheck:
      test: [CMD, embank, status, --store=/var/lib/embank/store]
      start_period: 30m # The first start downloads the model.
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
volumes:
  data:
