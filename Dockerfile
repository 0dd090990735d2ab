FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY crates crates
COPY tests tests
RUN cargo install --locked --path crates/skidway --root out && strip out/bin/skidway

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/out/bin/skidway /usr/local/bin/skidway
USER 65532:65532
EXPOSE 9470
ENTRYPOINT ["skidway"]
