# From the project's root:  docker build -f deploy/image/Dockerfile -t fits2zarr .

# The C library must be glibc 2.36 or later: its static form resolves host names without plug-ins,
# and reads packed relocations.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN deploy/image/assemble /rootfs

FROM scratch
COPY --from=build /rootfs /
ENV AWS_CONFIG_FILE=/etc/aws/config
USER 65532:65532
ENTRYPOINT ["/fits2zarr"]
