PYTHON ?= python3
BIN = .venv/bin
OLDEST = .venv-oldest
MODELS = .venv-models
# The CPU build of torch is enough. On Linux, point PIP_FIND_LINKS or PIP_EXTRA_INDEX_URL at one,
# or pip takes gigabytes for CUDA.
TORCH = torch==2.13.0

.PHONY: run model test lint servers test-slow test-servers test-oldest test-models resolve

run: .venv/runtime.ok
	$(BIN)/python app.py

# The extra `model`, for Ask the model and `predict`.
model: .venv/runtime.ok
	$(BIN)/python -m pip install $(TORCH)

test: .venv/dev.ok
	@# Many tests start a process, and each would compile the package if Python may not cache it.
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

test-slow:
	$(MAKE) test ARGS="-m slow $(ARGS)"

# The library and the command, on the oldest versions that pyproject.toml allows, without Gradio.
test-oldest: $(OLDEST)/ok
	PYTHONDONTWRITEBYTECODE= $(OLDEST)/bin/python -m pytest -n 2 --no-page -m 'not real_server' $(ARGS)

# Real trainers and models. They have their own environment, so that `make test` has no torch.
test-models: $(MODELS)/ok
	PYTHONDONTWRITEBYTECODE= $(MODELS)/bin/python -m pytest tests/models $(ARGS)

resolve: .venv/dev.ok
	UV=$(BIN)/uv .ci/resolve

# Needs Node.js, for the JavaScript and CSS.
lint: .venv/dev.ok .ci/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	.ci/node_modules/.bin/biome ci --config-path .ci explorer/web explorer/drawing benchmarks
	.ci/node_modules/.bin/tsc -p .ci

# A real llama-server and Ollama. In one prefix, Ollama crashes on the other's libraries.
servers: .cache/servers/llama.cpp .cache/servers/ollama

test-servers: servers .venv/gguf.ok
	$(BIN)/python -m pytest -m real_server tests/engines/remote

.cache/servers/%:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge '$*=*=cpu*'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/runtime.ok: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@

.venv/dev.ok: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt -e '.[dev]'
	touch $@ .venv/runtime.ok

$(OLDEST)/ok: pyproject.toml | .venv/dev.ok
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	echo gradio > $(OLDEST)/excluded.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct \
		--excludes $(OLDEST)/excluded.txt -e '.[llama,dask,fast]'
	$(BIN)/uv pip install --quiet --python $(OLDEST) \
		gguf hypothesis pip playwright pytest pytest-xdist setuptools
	touch $@

$(MODELS)/ok: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv $(MODELS)
	$(MODELS)/bin/python -m pip install --quiet $(TORCH)
	$(MODELS)/bin/python -m pip install --quiet -r requirements.txt -e . \
		'trl>=1.20,<2' axe-playwright-python datasets gguf hypothesis playwright pytest pytest-xdist
	touch $@

# This compiles llama.cpp, which takes minutes. Only its tokenizer is used, so the parts for
# images are left out.
.venv/gguf.ok: .venv/dev.ok
	CMAKE_ARGS="-DLLAVA_BUILD=OFF -DGGML_NATIVE=OFF" $(BIN)/python -m pip install --quiet -e '.[gguf]'
	touch $@

.ci/node_modules: .ci/package.json
	npm install --prefix .ci --no-package-lock --no-audit --no-fund
	touch $@
