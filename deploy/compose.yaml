# tooljig beside Ollama. From the repository's root, once scripts/release has built the Linux archive:
#
#   docker compose -f deploy/compose.yaml up -d
#   docker compose -f deploy/compose.yaml exec ollama ollama pull MODEL
name: tooljig

services:
  ollama:
    image: ollama/ollama
    volumes:
      - models:/root/.ollama
    restart: unless-stopped

  tooljig:
    build:
      context: ../target/dist
      dockerfile: ../../deploy/Containerfile
    environment:
      TOOLJIG_UPSTREAM: http://ollama:11434
      # The name by which other services call it. Giving one also turns on the check of `Host`.
      TOOLJIG_ALLOW_HOST: tooljig
    ports:
      # Only this machine can connect. Set TOOLJIG_API_KEY before you widen that, and to open the page.
      - 127.0.0.1:11480:11480
    depends_on:
      - ollama
    read_only: true
    # Longer than --shutdown-timeout, so that running turns can end.
    stop_grace_period: 70s
    restart: unless-stopped

volumes:
  models:
