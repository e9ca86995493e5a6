.PHONY: build check bench gpu-tests

build:
	go build -o bin/gpudyno ./cmd/gpudyno

# What CI runs: the formatter, the linters, and the tests under the race detector.
check:
	bash .ci/run

bench:
	go test ./internal/hub -run '^$$' -bench Ingest -benchtime 3x
	go test ./collector/ops -run '^$$' -bench Operation -benchtime 100x

# Test binaries for a GPU host, which needs no Go: copy the folder there and run each with -test.v.
gpu-tests:
	go test -c -ldflags='-s -w' -o bin/gpu-tests/ ./collector/internal/telemetry ./collector/bench
