.PHONY: build check docs bench scale gpu-tests release dist wheel

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
NAME = gpudyno-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)
RELEASE = dist/$(NAME)
RELEASE_FLAGS = -trimpath

build:
	go build -o bin/gpudyno ./cmd/gpudyno

# What CI runs: the formatter, the linters, and the tests under the race detector.
check:
	bash .ci/run

# Rewrites the generated parts of docs/reference/.
docs:
	GPUDYNO_UPDATE_DOCS=1 go test -count=1 -p 1 -run '^TestReference' ./...

bench:
	go test ./internal/hub -run '^$$' -bench Ingest -benchtime 3x
	go test ./collector/ops -run '^$$' -bench Operation -benchtime 100x
	go test ./cmd/gpudyno -run '^$$' -bench Analyze -benchtime 3x
	go test ./analytics/internal/sim -run '^$$' -bench 'WhatIf|Plan'

# The measurements of docs/benchmarks.md, such as: make scale ONLY=fleet HOSTS=100 FOR=30s
scale: build
	go build -o bin/gpudyno-load ./cmd/gpudyno-load
	bash deploy/measure.sh $(ONLY)

# Test binaries for a GPU host, which needs no Go: copy the folder there and run each with -test.v.
gpu-tests:
	go test -c -ldflags='-s -w' -o bin/gpu-tests/ ./collector/internal/telemetry ./collector/bench

# The binary, with the tracer beside it. Its own doctor builds that, so it cannot be cross-compiled.
release:
	go build $(RELEASE_FLAGS) -ldflags='-s -w -X main.release=$(VERSION)' -o $(RELEASE)/gpudyno ./cmd/gpudyno
	rm -f $(RELEASE)/libgpudyno-trace-*.so
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	XDG_CACHE_HOME=$$scratch $(RELEASE)/gpudyno doctor --data $$scratch/data | grep -A3 ' tracer ' && \
	install -m 644 $$scratch/gpudyno/tracer/*.so $(RELEASE)

dist: release
	tar -c --exclude='*_test.go' --exclude='*.sh' README.md CHANGELOG.md docs deploy examples | tar -x -C $(RELEASE)
	tar -czf dist/$(NAME).tar.gz -C dist --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX $(NAME)
	rm -r dist/$(NAME)
	cd dist && sha256sum $(NAME).tar.gz >$(NAME).tar.gz.sha256

# The Python package with the release inside. PYTHON needs pip, setuptools and wheel. The tag names this host's glibc,
# which the binary is linked against, so build on the oldest system that must run it.
PYTHON ?= python3
WHEEL_VERSION = $(shell echo '$(VERSION)' | sed -E 's/^v([0-9]+(\.[0-9]+)+)$$/\1/; t; s/^v([0-9]+(\.[0-9]+)+)-/\1+/; t; s/^/0+/')
WHEEL_PLATFORM = manylinux_$(shell getconf GNU_LIBC_VERSION | cut -d' ' -f2 | tr . _)_$(shell uname -m)
wheel: release
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	cp -r python/gpudyno $$scratch && cp -r $(RELEASE) $$scratch/gpudyno/bin && \
	sed 's/^version = .*/version = "$(WHEEL_VERSION)"\nscripts.gpudyno = "gpudyno.__main__:main"/' python/pyproject.toml >$$scratch/pyproject.toml && \
	$(PYTHON) -m pip wheel --quiet --no-index --no-build-isolation --wheel-dir $$scratch $$scratch && \
	$(PYTHON) -m wheel tags --remove --platform-tag $(WHEEL_PLATFORM) $$scratch/*.whl && mv $$scratch/*.whl dist
