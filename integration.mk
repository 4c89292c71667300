# Tests against a real PostgreSQL, Delta and an S3-compatible store. The tests start and stop the servers, on loopback.

SEAWEEDFS ?= $(BIN)/../seaweedfs

.PHONY: test-tables
test-tables: $(INSTALLED)
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || { \
		as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$as_root apt-get update -q && $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy postgresql; }
	@command -v weed >/dev/null || test -x "$(SEAWEEDFS)/bin/weed" || { \
		conda=$$(command -v micromamba || command -v mamba || command -v conda) || \
			{ echo "Put SeaweedFS's weed on PATH, or install micromamba so that this target can fetch it." >&2; exit 1; }; \
		"$$conda" create -qy -p "$(abspath $(SEAWEEDFS))" --override-channels -c conda-forge seaweedfs; }
	PATH="$$PATH:$(abspath $(SEAWEEDFS))/bin" $(BIN)/pytest -m integration tests/integration
