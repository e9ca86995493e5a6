.PHONY: build check bench scale gpu-tests

build:
	go build -o bin/gpudyno ./cmd/gpudyno

# What CI runs: the formatter, the linters, and the tests under the race detector.
check:
	bash .ci/run

bench:
	go test ./internal/hub -run '^$$' -bench Ingest -benchtime 3x
	go test ./collector/ops -run '^$$' -bench Operation -benchtime 100x

# The measurements of docs/scale.md, such as: make scale ONLY=fleet HOSTS=100 FOR=30s
scale: build
	go build -o bin/gpudyno-load ./cmd/gpudyno-load
	bash deploy/measure.sh $(ONLY)

# Test binaries for a GPU host, which needs no Go: copy the folder there and run each with -test.v.
gpu-tests:
	go test -c -ldflags='-s -w' -o bin/gpu-tests/ ./collector/internal/telemetry ./collector/bench
