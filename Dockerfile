FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked && install --strip target/release/steadycert /steadycert

FROM debian:bookworm-slim
# The system root certificates are needed for OpenID discovery and for TLS connections to Postgres.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /steadycert /usr/local/bin/
# A new volume inherits the owner and mode of its mount point.
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin steadycert \
    && install -d -m 700 -o steadycert -g steadycert /var/lib/steadycert /run/steadycert/key /run/steadycert/database
# The ids are numeric so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
ENV STEADYCERT_DATA_DIR=/var/lib/steadycert STEADYCERT_LISTEN=0.0.0.0:8740
VOLUME /var/lib/steadycert
EXPOSE 8740
HEALTHCHECK --interval=10s --timeout=10s --start-period=20s CMD ["steadycert", "health"]
ENTRYPOINT ["steadycert"]
CMD ["serve"]
