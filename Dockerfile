# Funcboard itself, for CI jobs and for a team deployment.
FROM docker.io/library/rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package funcboard

FROM docker.io/library/debian:bookworm-slim
# git fetches Git sources and remote includes.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --create-home funcboard
COPY --from=build /source/target/release/funcboard /usr/local/bin/funcboard
USER 65532
WORKDIR /home/funcboard
ENTRYPOINT ["funcboard"]
