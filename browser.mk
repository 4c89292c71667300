# The pages in headless Chromium: review pairs, save the file, and see the next run obey it.

.PHONY: test-browser
test-browser: $(VENV)/installed-browser
	@command -v chromium >/dev/null || test -n "$(CHROMIUM)" || { \
		as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$as_root apt-get update -q && \
		$$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends chromium fonts-liberation; }
	$(BIN)/pytest -m integration tests/pages

$(VENV)/installed-browser: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[browser]'
	touch $@
