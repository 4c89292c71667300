# Tests with the real sentence model, which they download from the model hub once.

.PHONY: test-embeddings
test-embeddings: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[embeddings]'
	$(BIN)/pytest -m integration tests/embeddings
