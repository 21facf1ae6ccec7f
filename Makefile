PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
HEAVY := .venv/.heavy
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: setup demo test lint test-slow catalogue benchmarks reproduce

setup: $(READY)

# torch goes first and by its exact version, so that a CPU build on the machine is found.
# pip would compile on one core. A few packages ship files that are not meant to compile.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile $$(grep '^torch==' constraints.txt)
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 .venv/lib marl plugins >/dev/null 2>&1 || true
	touch $@

# JAX, MuJoCo, the loggers and the like, which only the slow tests and the benchmarks need.
$(HEAVY): $(READY)
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.[heavy]'
	touch $@

demo: $(READY)
	run=runs/demo_$$(date +%Y%m%d_%H%M%S) && \
	$(BIN)/marl train env=simple_adversary run_dir=$$run && \
	$(BIN)/marl evaluate checkpoint=$$run players.adversary=random video=$$run/demo.gif && \
	echo "The run is in $$run. See its curves with: $(BIN)/tensorboard --logdir $$run"

test: $(READY)
	$(PYTEST) -m 'not slow and not catalogue'

test-slow: $(HEAVY)
	$(PYTEST) -m slow

# mypy finds plugins/ under its installed name through a link.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing && ln -sfn ../../plugins build/typing/marl_plugins
	$(BIN)/mypy -p marl -p marl_plugins
	$(BIN)/lint-imports

catalogue: $(READY)
	$(BIN)/pytest -n 2 -m catalogue

benchmarks: $(HEAVY)
	$(BIN)/python -m benchmarks

reproduce: $(HEAVY)
	$(BIN)/python -m benchmarks.reproduce
	$(BIN)/python -m benchmarks.deception
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.othello_pixels
	$(BIN)/python -m benchmarks.transfer
	$(BIN)/python -m benchmarks.partners
