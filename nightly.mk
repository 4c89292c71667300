# The slow tests of nightly runs: the DAG on a real Airflow, and runs that are killed part way.

AIRFLOW_VENV ?= .venv-airflow

.PHONY: test-airflow test-crashes
test-airflow: $(INSTALLED) $(AIRFLOW_VENV)/installed
	AIRFLOW_VENV="$(abspath $(AIRFLOW_VENV))" $(BIN)/pytest -m integration tests/nightly/test_airflow.py

test-crashes: $(INSTALLED)
	$(BIN)/pytest -m integration tests/nightly/test_crashes.py

# The list is complete, and pip would take many minutes to resolve it again.
$(AIRFLOW_VENV)/installed: tests/nightly/airflow-requirements.txt
	$(PYTHON) -m venv $(AIRFLOW_VENV)
	$(AIRFLOW_VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps --requirement $<
	touch $@
