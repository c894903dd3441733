FUZZ_TARGETS := ptx fatbin accelsim champsim ramulator trace
FUZZ_SECONDS := 600
FUZZ_HOST = $(shell rustc -vV | sed -n 's/^host: //p')
# What `cargo fuzz` would pass, less the sanitizer: these readers have no unsafe code.
FUZZ_FLAGS := --cfg fuzzing -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,\
	level=4 inline-8bit-counters pc-table trace-compares)

.PHONY: fuzz fuzz-build $(FUZZ_TARGETS:%=fuzz-%) accel-sim-bench cpu-validation

## Fuzzes each reader of users' files for FUZZ_SECONDS. A failing input is kept in fuzz/artifacts.
fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzz-build:
	cd fuzz && RUSTFLAGS='$(FUZZ_FLAGS)' cargo build --locked --release --target $(FUZZ_HOST)

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: fuzz-build
	mkdir -p fuzz/artifacts fuzz/corpus/$*
	cd fuzz && target/$(FUZZ_HOST)/release/$* corpus/$* $(wildcard $(abspath fuzz/seeds/$*)) \
		-max_total_time=$(FUZZ_SECONDS) -timeout=30 -artifact_prefix=artifacts/$*- \
		-print_final_stats=1 -verbosity=0

# A fat binary is the compiler's output, so these seeds are made and not kept.
fuzz-fatbin: $(addprefix fuzz/corpus/fatbin/seed-,none speed size)
fuzz/corpus/fatbin/seed-%:
	mkdir -p $(@D)
	echo '__global__ void k(int *p) { *p = 1; }' > $@.cu
	$(BIN)/python -m sealsim cc -fatbin -Xfatbin=-compress-all --compress-mode=$* $@.cu -o $@
	rm $@.cu

fuzz-ramulator: $(addprefix fuzz/corpus/ramulator/seed-,gzip xz bzip2)
fuzz/corpus/ramulator/seed-%: fuzz/seeds/ramulator/cpu
	mkdir -p $(@D)
	$* < $< > $@

## Imports 2 GB of Accel-Sim trace, and checks that it takes under 1 GB of memory.
accel-sim-bench:
	$(BIN)/python tools/accelsim_bench.py

# So that a $ in a name stays text.
export override TRACES := $(value TRACES)

## The tables of validation/cpu-dram, for the traces in the folder TRACES.
cpu-validation:
	$(BIN)/python tools/cpu_dram.py "$$TRACES"

campaigns:: fuzz
bench:: accel-sim-bench
