# Put ODDSMITH_ADMIN_KEYS and POSTGRES_PASSWORD in .env (`openssl rand -hex 24` makes one), then `docker compose up`.
services:
  oddsmith:
    build: .
    image: oddsmith:0.2.0
    environment:
      ODDSMITH_ADMIN_KEYS: ${ODDSMITH_ADMIN_KEYS:?set one or more admin keys, comma-separated}
      ODDSMITH_PREDICT_KEYS: ${ODDSMITH_PREDICT_KEYS:-}
      ODDSMITH_DATABASE_URL: postgresql://oddsmith@postgres/oddsmith
      # Outside the URL, so that it needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set a password for the database}
    ports:
      - "127.0.0.1:8000:8000"
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 2m
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: oddsmith
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password for the database}
    volumes:
      - registry:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises the database answers on the socket and then stops.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=oddsmith"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  registry:
