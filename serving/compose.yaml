# From the repository's root:
#   lgcap export figureqa models/lgcap
#   docker compose -f serving/compose.yaml up --build
services:
  lgcap:
    build: .
    init: true
    # The server has no authentication, and listens on every interface of its container.
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - type: bind
        source: ${LGCAP_MODELS:-../models/lgcap}
        target: /models/lgcap
        read_only: true
        bind:
          create_host_path: false
    # It accepts requests of up to 2 GiB, so this is what bounds its memory.
    mem_limit: 8g
