# A thin front to CMake. PRESET=quick builds for one GPU model, and PRESET=cpu without CUDA.
chosen := $(PRESET)$(CMAKE_FLAGS)$(UNITY)$(GPUBATCH_CONDA)
PRESET ?= default
CMAKE_FLAGS ?=
# UNITY=OFF compiles file by file: slower from nothing, and quicker after an edit.
UNITY ?= ON
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60

# The folder of a conda environment that has the dependencies, or empty if the system has them.
GPUBATCH_CONDA ?= $(if $(GPUBATCH_NO_SETUP),,$(shell tools/conda-environment choose))
override GPUBATCH_CONDA := $(abspath $(GPUBATCH_CONDA:~/%=$(HOME)/%))
export GPUBATCH_CONDA
ifneq ($(GPUBATCH_CONDA),)
  export PATH := $(GPUBATCH_CONDA)/bin:$(PATH)
  export CMAKE_PREFIX_PATH := $(GPUBATCH_CONDA)
  export MPI_HOME := $(GPUBATCH_CONDA)
  export CXX := $(GPUBATCH_CONDA)/bin/$(shell uname -m)-conda-linux-gnu-g++
  export CUDAHOSTCXX := $(CXX)
endif

export PATH := $(CURDIR)/build/bin:$(PATH)
# Containers run as root, which Open MPI otherwise refuses.
export OMPI_ALLOW_RUN_AS_ROOT := 1
export OMPI_ALLOW_RUN_AS_ROOT_CONFIRM := 1

.PHONY: all configure configure-first as-built install package run test test-kills bench fuzz format lint clean

all: configure
	cmake --build build --target gpubatch-all

configure:
	@tools/setup build
	@tools/python-packages arrow || echo 'setup: going on without the pyarrow wheel, and so perhaps without Parquet'
	@tools/configure $(PRESET) -DCMAKE_UNITY_BUILD=$(UNITY) $(CMAKE_FLAGS)

# So that `make PRESET=cpu && make install` installs what it built.
as-built: $(if $(chosen),configure,$(if $(wildcard build/configured-with),,configure))
	cmake --build build --target gpubatch-all

install: as-built
	cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

package: as-built
	@tools/setup package
	cpack --config build/CPackConfig.cmake

# A fresh clone should not wait for the optimiser, or for kernels that it has no GPU for.
run_folder := $(if $(chosen)$(wildcard build/configured-with),build,build/first)
MPIRUN ?= $$(cat $(run_folder)/launcher)

configure-first:
	@tools/setup build
	@rm -f build/first/CMakeCache.txt
	cmake --preset first -DGPUBATCH_CUDA=$(if $(shell command -v nvidia-smi),AUTO,OFF)

run: $(if $(filter build,$(run_folder)),configure,configure-first)
	cmake --build $(run_folder) --target gpubatch-cov
	$(MPIRUN) -n 2 $(run_folder)/bin/gpubatch-cov inputs/fashion-mnist-500.npy --chunk-size 100K --verify -o build/cov.npy

test: configure
	@tools/setup test
	@tools/python-packages test
	cmake --build build
	@tools/run-tests build

test-kills bench: export PATH := $(CURDIR)/build/test-bin:$(PATH)

test-kills: configure
	cmake --build build --target program-tests
	GPUBATCH_TEST_KILLS=100 program-tests --gtest_filter='*KillsAtRandomMoments*'

bench: configure
	@tools/setup bench
	@tools/python-packages bench
	cmake --build build --target gpubatch-all ceilings
	@tools/python-with numpy tests/bench/bench.py $(BENCH_FLAGS)

fuzz:
	@tools/setup build fuzz
	@tools/fuzz $(FUZZ_SECONDS)

format:
	@tools/setup lint
	@tools/lint --fix

lint: configure
	@tools/setup test lint
	@tools/lint

clean:
	rm -rf build build-lint build-fuzz build-python
