PYTHON ?= python3
VENV ?= .venv
AIRFLOW_VENV ?= .venv-airflow
SEAWEEDFS ?= $(VENV)/seaweedfs
OLDER_SPARKS ?= 3.5.10 4.0.5
SETS ?= sets
ROWS ?= 1000000
SIZES ?= 1000000 5000000 20000000

BIN = $(VENV)/bin
INSTALLED = $(VENV)/installed
PACKED = dist/environment.tar.gz
COMET = org.apache.datafusion:comet-spark-spark4.1_2.13:1.2.0
PIP_INSTALL = install --quiet --disable-pip-version-check
SLOW_TESTS = $(BIN)/pytest -m integration
APT_INSTALL = as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); $$as_root apt-get update -q && \
	$$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends
DEPLOYMENT_TESTS = PACKED_ENVIRONMENT="$(abspath $(PACKED))" $(SLOW_TESTS) tests/spark/test_deployments.py
MAIN_CRASH_POINTS = [score] or [LATEST]
ON_OLDER_SPARK = PYTHONPATH="$(abspath $(<D))" SPARK_HOME="$(abspath $(<D))/pyspark" $(BIN)/pytest

.PHONY: demo help install java lint test pack wheel accuracy transfer comet bench bench-scale bench-lookup bench-updates growth test-main-crashes test-other-crashes test-cluster \
	test-sail test-comet test-oldest-spark test-updates test-erasure test-local-cluster test-yarn test-wheel test-sparks test-tables test-airflow test-embeddings test-browser test-notebooks

demo: $(INSTALLED) ## Deduplicate the sample products, and print the merged table
	$(BIN)/dedupe-spark run conf/samples/products.csv --config conf/products.yaml --output out/demo --export csv
	@$(BIN)/python -c "import pandas; print(pandas.read_parquet('out/demo/current/merged').sort_values('title')[['cluster_size', 'title', 'sku', 'price']].to_string(index=False))"

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-20s %s\n", $$1, $$2 }' Makefile

install: $(VENV)/warm ## Install the package and its development tools into .venv, and warm it up

java: ## Install Java with apt, if there is none
	@command -v java >/dev/null || { $(APT_INSTALL) default-jre-headless; }

lint: $(INSTALLED) ## ruff, mypy and the import contracts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(INSTALLED) ## Every test that needs no server and no further download
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-sail: $(INSTALLED) ## Those that use the shared session again, on Sail
	$(BIN)/pytest --sail --numprocesses 2 --dist loadfile

comet: dist/comet.jar ## Fetch Comet's jar into dist/

pack: $(PACKED) ## The environment for spark-submit --archives; EXTRAS='[embeddings]' adds those packages

wheel: $(INSTALLED) ## A wheel in dist/ that does not require pyspark, for Databricks
	rm -rf build/wheel && mkdir -p build/wheel
	cp -R README.md dedupe_spark build/wheel
	grep -Ev '^ *"(pyspark|pysail|grpcio|googleapis|zstandard)' pyproject.toml > build/wheel/pyproject.toml
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist build/wheel/

accuracy: $(INSTALLED) ## Accuracy with no config on the labelled sets in SETS
	$(BIN)/python -m benchmarks.accuracy $(SETS)

transfer: $(INSTALLED) ## The same with each fold of SETS left out of the fit; WRITE=judge or WRITE=score also refits what is shipped
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.transfer $(SETS) $(if $(WRITE),--write $(WRITE)) --hold-out $(HOLD_OUT)

bench: $(VENV)/installed-bench $(VENV)/warm comet ## Speed on ROWS listings and people, against Splink; CASES=all adds more
	$(BIN)/python -m benchmarks.speed $(CASES) --rows $(ROWS)

bench-scale: $(INSTALLED) ## Time, shuffle, disk and driver memory by spark-submit at each of SIZES
	$(BIN)/python -m benchmarks.scale $(SIZES)

bench-lookup: $(VENV)/warm ## Look-ups among ROWS listings, beside link, and the service under load
	$(BIN)/python -m benchmarks.lookup speed --rows $(ROWS)

bench-updates: $(VENV)/warm ## What update, link and erase cost beside a full run of ROWS listings
	$(BIN)/python -m benchmarks.updating speed --rows $(ROWS)

growth: $(INSTALLED) ## Time and memory at ten times the size, for long texts and wide tables
	$(BIN)/python -m benchmarks.growth $(CASES)

test-main-crashes: $(INSTALLED) ## Kill a run at two points, and retry it
	$(SLOW_TESTS) tests/publishing/test_crashes.py -k '$(MAIN_CRASH_POINTS)'

test-other-crashes: $(INSTALLED) ## The same after every other stage, and other mishaps
	$(SLOW_TESTS) tests/publishing/test_crashes.py tests/publishing/test_mishaps.py -k 'not ($(MAIN_CRASH_POINTS))'

test-updates: $(INSTALLED) ## Longer stories of updates and nights: random, killed, typed and remote
	$(SLOW_TESTS) tests/updating tests/lineage

test-erasure: $(INSTALLED) ## Erasures that are killed, those in folders with a past, and the runs that are kept
	$(SLOW_TESTS) tests/erasure tests/publishing/test_keep_runs.py

test-cluster: $(PACKED) ## A standalone master and a Spark Connect server must give the command's tables
	$(DEPLOYMENT_TESTS)

test-comet: $(INSTALLED) comet ## Comet must give Spark's tables
	$(SLOW_TESTS) tests/spark/test_comet.py

test-local-cluster: $(INSTALLED) ## The other runs on several executors, and components of five million links
	$(SLOW_TESTS) tests/cli tests/spark/test_large_graphs.py

test-yarn: $(PACKED) $(VENV)/hadoop/installed ## The manual's commands on HDFS and YARN, which the tests start on loopback
	PACKED_ENVIRONMENT="$(abspath $(PACKED))" HADOOP_JARS="$(abspath $(VENV))/hadoop" $(SLOW_TESTS) tests/spark/test_yarn.py

test-wheel: wheel ## That wheel must bring everything but pyspark
	$(SLOW_TESTS) tests/spark/test_wheel.py

test-oldest-spark: $(VENV)/spark-$(firstword $(OLDER_SPARKS))/installed ## One run on the oldest Spark
	$(ON_OLDER_SPARK) tests/cli/test_catalogue_sample.py

test-sparks: $(OLDER_SPARKS:%=test-spark-%) ## The command and the Python call on each older Spark

test-spark-%: $(VENV)/spark-%/installed
	$(ON_OLDER_SPARK) tests/cli tests/api tests/clustering/test_components.py \
		tests/publishing/test_publishing.py::test_python_continues_a_stored_run_and_then_its_own_result

test-tables: $(INSTALLED) ## PostgreSQL, Delta and an S3-compatible store, which the tests start on loopback
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || { $(APT_INSTALL) postgresql; }
	@command -v weed >/dev/null || test -x "$(SEAWEEDFS)/bin/weed" || { \
		conda=$$(command -v micromamba || command -v mamba || command -v conda) || \
			{ echo "Put SeaweedFS's weed on PATH, or install micromamba so that this target can fetch it." >&2; exit 1; }; \
		"$$conda" create -qy -p "$(abspath $(SEAWEEDFS))" --override-channels -c conda-forge seaweedfs; }
	PATH="$$PATH:$(abspath $(SEAWEEDFS))/bin" $(SLOW_TESTS) tests/integration

test-airflow: $(INSTALLED) $(AIRFLOW_VENV)/installed ## The DAG on a real Airflow
	AIRFLOW_VENV="$(abspath $(AIRFLOW_VENV))" $(SLOW_TESTS) tests/publishing/test_airflow.py

test-embeddings: $(VENV)/installed-embeddings ## The real sentence model, which the tests download once
	$(SLOW_TESTS) tests/embeddings tests/release

test-browser: $(VENV)/installed-browser ## The pages in headless Chromium, and saving in Firefox
	@command -v firefox-esr >/dev/null || command -v firefox >/dev/null || test -n "$(FIREFOX)" || { $(APT_INSTALL) firefox-esr; }
	@command -v chromium >/dev/null || test -n "$(CHROMIUM)" || { $(APT_INSTALL) chromium fonts-liberation; }
	$(SLOW_TESTS) tests/pages

test-notebooks: $(VENV)/installed-notebooks ## Execute the notebooks
	$(SLOW_TESTS) tests/notebooks

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or later is needed. Name it, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip $(PIP_INSTALL) --constraint constraints.txt --editable '.[dev,serve]'
	touch $@

# Everything works without it, as on a machine that has no Java yet.
$(VENV)/warm: $(INSTALLED)
	-$(BIN)/dedupe-spark warm-up && touch $@

.PRECIOUS: $(VENV)/installed-% $(VENV)/spark-%/installed
$(VENV)/installed-%: $(INSTALLED)
	$(BIN)/pip $(PIP_INSTALL) --constraint constraints.txt --editable '.[$*]'
	touch $@

$(VENV)/spark-%/installed: | $(INSTALLED)
	$(BIN)/pip $(PIP_INSTALL) --upgrade --target $(@D) pyspark==$*
	touch $@

$(VENV)/hadoop/installed: tests/spark/hadoop-pom.xml | $(INSTALLED) java
	@command -v mvn >/dev/null || { $(APT_INSTALL) maven; }
	rm -rf $(@D)
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DoutputDirectory="$(abspath $(@D))"
	touch $@

dist/comet.jar: | java
	@command -v mvn >/dev/null || { $(APT_INSTALL) maven; }
	mvn --quiet --batch-mode dependency:copy -Dartifact=$(COMET) -DoutputDirectory=dist -Dmdep.stripVersion
	mv dist/comet-spark-*.jar $@

# The list is complete, and pip would take many minutes to resolve it again.
$(AIRFLOW_VENV)/installed: tests/publishing/airflow-requirements.txt
	$(PYTHON) -m venv $(AIRFLOW_VENV)
	$(AIRFLOW_VENV)/bin/pip $(PIP_INSTALL) --no-compile --no-deps --requirement $<
	touch $@

# Without pyspark, which the cluster brings.
$(PACKED): $(INSTALLED) $(shell find dedupe_spark -type f -not -name '*.pyc')
	$(PYTHON) -m venv --clear --without-pip build/environment
	$(BIN)/pip --python build/environment/bin/python $(PIP_INSTALL) --constraint constraints.txt '.$(EXTRAS)'
	$(BIN)/pip --python build/environment/bin/python uninstall --quiet --yes pyspark py4j pysail
	mkdir -p dist
	$(BIN)/venv-pack --quiet --force --compress-level 1 --prefix build/environment --output $@
