FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -ldflags='-s -w' -o /gpudyno ./cmd/gpudyno
# doctor builds the tracer, as the image has no compiler.
RUN XDG_CACHE_HOME=/cache /gpudyno doctor --data /tmp/data

FROM debian:bookworm-slim
RUN useradd --uid 10001 gpudyno && install -d -o gpudyno /data
COPY --from=build /gpudyno /cache/gpudyno/tracer/*.so /usr/local/bin/
USER gpudyno
ENV GPUDYNO_DATA=/data
ENTRYPOINT ["gpudyno"]
