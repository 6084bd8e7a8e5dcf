FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w ${VERSION:+-X main.version=$VERSION}" -o /out/tracefixd ./cmd/tracefixd \
    && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tracefixd /tracefixd
# A new named volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /var/lib/tracefixd
COPY --chmod=0644 deploy/tracefixd.yaml /tracefixd.yaml
# There is no /tmp. Large input to fix, or to the endpoint stdout, needs a temporary store.
ENV TMPDIR=/var/lib/tracefixd
USER 65532:65532
VOLUME /var/lib/tracefixd
EXPOSE 4317 4318 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/tracefixd", "health"]
ENTRYPOINT ["/tracefixd"]
CMD ["--config", "/tracefixd.yaml"]
