# Proofmark with git and a shell. Checks also need your project's own tools: see docs/install.md.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN scripts/static install --locked --profile dist --no-track --path . --root /built

FROM ${BASE_IMAGE}
# Any user may write to the home folder, so that `--user` can name the owner of a mounted repository.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --mode=1777 /home/proofmark /project
COPY --from=build /built/bin/proofmark /usr/local/bin/proofmark
ENV HOME=/home/proofmark
USER 1000:1000
WORKDIR /project
ENTRYPOINT ["proofmark"]
CMD ["--help"]
