# steadycert on Postgres: `docker compose up --build --wait`. docs/operations.md shows how to read the admin token.
name: steadycert

x-steadycert: &steadycert
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  steadycert:
    <<: *steadycert
    restart: unless-stopped
    # The server's TLS certificate contains the hostname, so it must not change when the container is recreated.
    hostname: steadycert
    ports: ["127.0.0.1:8740:8740"]
    environment:
      STEADYCERT_DATABASE_URL: postgres://steadycert@postgres:5432/steadycert
      STEADYCERT_MASTER_KEY_FILE: /run/steadycert/key/master.key
      # This port is not published, so only containers on the Compose network can reach it.
      STEADYCERT_METRICS_LISTEN: 0.0.0.0:8741
      # Passed through if it is set in the environment or in .env.
      STEADYCERT_PUBLIC_URL:
      PGPASSFILE: /run/steadycert/database/pgpass
    volumes:
      - data:/var/lib/steadycert
      - master-key:/run/steadycert/key
      - password:/run/steadycert/database:ro
    # On shutdown, the server waits up to 10 seconds for in-flight requests.
    stop_grace_period: 15s
    depends_on:
      secrets: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}

  # Generates the master key and the database password if they do not exist.
  secrets:
    <<: *steadycert
    network_mode: none
    healthcheck: {disable: true}
    entrypoint: [sh, -euc]
    command:
      - |
        umask 077
        cd /run/steadycert
        [ -e key/master.key ] || steadycert master-key new key/master.key
        if [ ! -s database/pgpass ]; then
          od -An -N32 -tx1 /dev/urandom | tr -d ' \n' > database/password
          sed 's/^/*:*:*:steadycert:/' database/password > database/pgpass
          sync database/password database/pgpass
        fi
    volumes:
      - master-key:/run/steadycert/key
      - password:/run/steadycert/database

  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: steadycert
      POSTGRES_PASSWORD_FILE: /run/steadycert/database/password
    volumes:
      - postgres:/var/lib/postgresql/data
      - password:/run/steadycert/database:ro
    healthcheck:
      # Check over TCP, because the temporary server that initializes the database listens only on a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=steadycert]
      interval: 2s
      retries: 30
    depends_on:
      secrets: {condition: service_completed_successfully}

volumes:
  data:
  master-key:
  password:
  postgres:
