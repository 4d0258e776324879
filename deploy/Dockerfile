# From the repository's root: docker build --file deploy/Dockerfile --tag sluicebox:0.1.0 .

# This image has the C compiler, make and perl that librdkafka and OpenSSL need.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package sluicebox \
    && strip -o /sluicebox target/release/sluicebox

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /sluicebox /usr/local/bin/sluicebox
COPY --chmod=755 deploy/healthcheck /usr/local/bin/healthcheck
COPY LICENSE /usr/share/doc/sluicebox/LICENSE
RUN useradd --uid 10001 --user-group --no-create-home sluicebox \
    && install --directory --owner sluicebox --group sluicebox /scratch
# ECS gives a task's volume the folder's owner only if the image declares it.
VOLUME /scratch
ENV SLUICEBOX_HTTP=0.0.0.0:9464 TMPDIR=/scratch
USER 10001:10001
EXPOSE 9464
HEALTHCHECK CMD ["healthcheck"]
ENTRYPOINT ["sluicebox"]
CMD ["run", "/etc/sluicebox/pipeline.toml"]
