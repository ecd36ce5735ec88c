# From the top of the repository: docker build --file deploy/Dockerfile --tag basalt .

FROM debian:12 AS build
WORKDIR /src
COPY scripts/ scripts/
RUN scripts/install build
COPY . .
RUN scripts/build
# The image gets the binary and the libraries that it links, but for the C library, which the base has.
RUN install -D --strip build/basalt /image/usr/bin/basalt \
    && mkdir -p /image/usr/lib /data \
    && ldd build/basalt | awk '/=> \// && $1 !~ /^lib(c|m|resolv)\.so/ { print $3 }' \
    | xargs cp --dereference --target-directory=/image/usr/lib

FROM gcr.io/distroless/base-nossl-debian12:nonroot
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV BASALT_DATA_DIR=/data BASALT_LISTEN=0.0.0.0:4040
VOLUME /data
EXPOSE 4040
ENTRYPOINT ["/usr/bin/basalt"]
CMD ["serve"]
