# Execute the notebooks.

.PHONY: test-notebooks
test-notebooks: $(VENV)/installed-notebooks
	$(BIN)/pytest -m integration tests/notebooks

$(VENV)/installed-notebooks: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[notebooks]'
	touch $@
