# What a real cluster needs: the packed environment, and the tests on a standalone master and on older Sparks.

OLDER_SPARKS ?= 3.5.10 4.0.5
PACKED = dist/environment.tar.gz

.PHONY: pack test-cluster test-sparks
pack: $(PACKED)

# Without pyspark, which the cluster brings. Add EXTRAS='[embeddings]' for the optional packages.
$(PACKED): $(INSTALLED) $(shell find dedupe_spark -type f -not -name '*.pyc')
	$(PYTHON) -m venv --clear --without-pip build/environment
	$(BIN)/pip --python build/environment/bin/python install --quiet --disable-pip-version-check \
		--constraint constraints.txt '.$(EXTRAS)'
	$(BIN)/pip --python build/environment/bin/python uninstall --quiet --yes pyspark py4j
	mkdir -p dist
	$(BIN)/venv-pack --quiet --force --compress-level 1 --prefix build/environment --output $@

test-cluster: $(PACKED)
	PACKED_ENVIRONMENT="$(abspath $(PACKED))" $(BIN)/pytest -m integration tests/cluster tests/job

test-sparks: $(OLDER_SPARKS:%=test-spark-%)

test-spark-%: $(VENV)/spark-%/installed
	PYTHONPATH="$(abspath $(<D))" SPARK_HOME="$(abspath $(<D))/pyspark" \
		$(BIN)/pytest tests/job tests/nightly/test_publishing.py::test_python_continues_a_stored_run_and_then_its_own_result

.PRECIOUS: $(VENV)/spark-%/installed
$(VENV)/spark-%/installed: | $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --upgrade --target $(@D) pyspark==$*
	touch $@
