PYTHON ?= python3
INSTALL = .venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Unpinned, pip finds no set of MLServer's OpenTelemetry packages that agree.
MLSERVER = mlserver==1.7.1 mlserver-sklearn==1.7.1 \
	opentelemetry-api==1.46.1 opentelemetry-sdk==1.46.1 opentelemetry-exporter-otlp-proto-grpc==1.46.1 \
	opentelemetry-instrumentation-fastapi==0.67b1 opentelemetry-instrumentation-grpc==0.67b1
# Evidently cannot be imported with pandas 3, and NannyML imports statsmodels without requiring it.
PEER_evidently = evidently==0.7.23 pandas==2.3.3 polars==2.2.0
PEER_nannyml = nannyml==0.13.1 statsmodels==0.14.6 pandas==2.3.3 polars==2.2.0

.PHONY: run test lint client bench

# make run ARGS="--port 9000"
run: .venv/.runtime
	.venv/bin/oddsmith serve $(ARGS)

# One process a core. For one alone, as -s and --pdb need: make test ARGS="tests/model -x -n 0"
test: .venv/.dev
	.venv/bin/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

lint: .venv/.dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# The client's answers and options, from the service's schemas, and its sync half, from its async one.
client: .venv/.dev
	.venv/bin/python -m client.generate

# ONLY names the benchmarks to run; by default, all of them.
bench: .venv/.bench .venv-mlserver/.installed .venv-optbinning/.installed .venv-evidently/.installed .venv-nannyml/.installed
	.venv/bin/python -m benchmarks $(ONLY)

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/.runtime

# MLServer needs an older FastAPI than the service does, so it has an environment of its own.
.venv-mlserver/.installed:
	$(PYTHON) -m venv .venv-mlserver
	.venv-mlserver/bin/python -m pip install --quiet --disable-pip-version-check $(MLSERVER)
	@touch $@

# optbinning's solver needs an older protobuf than constraints.txt pins, so it too has an environment of its own.
.venv-optbinning/.installed:
	$(PYTHON) -m venv .venv-optbinning
	.venv-optbinning/bin/python -m pip install --quiet --disable-pip-version-check optbinning==1.0.0
	@touch $@

.venv-evidently/.installed .venv-nannyml/.installed: .venv-%/.installed:
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check $(PEER_$*)
	@touch $@
