PROFILE ?= laptop
DATA ?=
PYTHON ?= python3
PYTHON312 ?= python3.12
# Inside an activated conda environment, pass VENV=$$CONDA_PREFIX to use it in place of .venv.
VENV ?= .venv

BIN := $(abspath $(VENV))/bin
READY := $(if $(filter .venv,$(VENV)),.venv/ready)
export PATH := $(BIN):$(PATH)
# Training meets thousands of tensor shapes. Keep their compiled kernels, and the memory they used.
export ONEDNN_PRIMITIVE_CACHE_CAPACITY ?= 4096
export MALLOC_TRIM_THRESHOLD_ ?= 1000000000
export MALLOC_MMAP_THRESHOLD_ ?= 1000000000

OUT := runs/$(PROFILE)/notebooks
SOURCES := $(shell find relpfn -name '*.py') params/$(PROFILE).yaml
FAMILIES := $(patsubst notebooks/%.py,$(OUT)/%.done,$(sort $(wildcard notebooks/*_family_*.py)))
WITH_DATA := $(if $(DATA),--data "$(DATA)")
LIVE := -r profile $(PROFILE) -r data "$(DATA)"
SHOWN := -r results $(PROFILE)

# $(call execute,notebook,parameters): from its .py, and never in place. Its log is shown if it fails.
execute = @echo "Running $(1)" && mkdir -p $(OUT) && $(BIN)/jupytext -q --to ipynb -o - notebooks/$(1).py \
	| $(BIN)/papermill - $(OUT)/$(1).ipynb -k python3 --cwd notebooks --no-progress-bar $(2) 2> $(OUT)/$(1).log \
	|| (cat $(OUT)/$(1).log; false)

.PHONY: paper train tables record ordering lab test lint model accuracy speed notebooks clean
.NOTPARALLEL:

paper: train $(OUT)/00_start.done $(OUT)/01_generation.done $(FAMILIES)
	$(call execute,10_analysis,$(SHOWN))
	$(call execute,11_verification,$(SHOWN))
	@echo "Wrote tables/$(PROFILE), figures/$(PROFILE) and $(OUT)"

# Always asked, because the library knows better than make what is out of date. Plain Python goes first,
# since papermill would hide its progress bars.
train: $(READY)
	@$(BIN)/python -m relpfn run $(PROFILE) $(WITH_DATA)
	$(call execute,02_training,$(LIVE))

tables/$(PROFILE)/scores.csv: train ;

$(OUT)/%.done: notebooks/%.py $(SOURCES) $(READY)
	$(call execute,$*,$(LIVE) $(if $(findstring family,$*),$(SHOWN)))
	@touch $@

$(OUT)/00_start.done $(FAMILIES): tables/$(PROFILE)/scores.csv

tables: $(READY)
	$(BIN)/python -m relpfn tables $(if $(filter file,$(origin PROFILE)),$(if $(wildcard tables/laptop/scores.csv),laptop,recorded),$(PROFILE))

# Make a finished run the one that the committed notebooks show. Follow it with `make notebooks`.
record: $(READY)
	mkdir -p tables/recorded && cp tables/$(PROFILE)/scores.csv tables/$(PROFILE)/record.json tables/recorded
	$(if $(wildcard tables/$(PROFILE)/losses.csv),cp tables/$(PROFILE)/losses.csv tables/recorded,rm -f tables/recorded/losses.csv)
	$(BIN)/python -m relpfn tables recorded

ordering: $(READY)
	$(BIN)/python -m relpfn run ordering $(WITH_DATA)

model: $(READY)
	$(BIN)/python -m relpfn model
	$(call execute,21_default_model)

accuracy: $(READY)
	$(BIN)/python -m relpfn accuracy $(WITH_DATA)

DFS_PYTHON ?= runs/peers/dfs/bin/python
PLUREL_PYTHON ?= runs/peers/plurel/bin/python

speed: $(READY) $(DFS_PYTHON) $(PLUREL_PYTHON)
	env -u MALLOC_TRIM_THRESHOLD_ -u MALLOC_MMAP_THRESHOLD_ $(BIN)/python -m relpfn.speed $(WITH_DATA) \
		--dfs-python $(DFS_PYTHON) --plurel-python $(PLUREL_PYTHON) $(if $(PROTOTYPE),--prototype "$(PROTOTYPE)")
	$(call execute,22_speed)

runs/peers/dfs/bin/python:
	$(PYTHON) -m venv runs/peers/dfs
	$@ -m pip install -q featuretools fastdfs 'pandas<3' 'setuptools<80' pyarrow || (rm -r runs/peers/dfs; false)

runs/peers/plurel/bin/python:
	$(PYTHON312) -m venv runs/peers/plurel
	$@ -m pip install -q plurel || (rm -r runs/peers/plurel; false)

lab: $(READY)
	$(BIN)/jupyter lab notebooks/00_start.ipynb

# Rebuild the committed .ipynb files from their .py halves, outputs included.
notebooks: $(READY)
	for source in notebooks/$(or $(ONLY),*).py; do \
		$(BIN)/jupytext -q --to ipynb --update $$source && \
		$(BIN)/jupyter nbconvert --log-level WARN --execute --inplace --ExecutePreprocessor.record_timing=False $${source%.py}.ipynb || exit 1; \
	done

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -q
	$(MAKE) paper PROFILE=smoke DATA=
	$(BIN)/pytest -q --nbval --nbval-current-env notebooks/*.ipynb

clean:
	rm -rf runs/$(PROFILE)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q torch==2.13.0 -e '.[paper,dev]'
	touch $@
