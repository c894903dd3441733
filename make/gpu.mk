.PHONY: attack-memory attack-baselines attack-host attack-peer attack-all-boundaries bench-gpu bench-fast validation

TRIALS := 10000
ATTACK = $(BIN)/sealsim attack tests/programs/churn.cu --trials $(TRIALS)
# Caches so small that the program's 40 KiB keep going off chip, and counters that overflow.
TINY := sm.count=2 sm.warps=8 sm.blocks=2 l1.size=4KiB l1.unified=false l1.sets=4 dram.channels=2 \
	l2.size=4KiB l2.sets=4 vm.page_size=4KiB vm.tlb_entries=4 vm.shared_tlb_entries=0
TINY_MEMORY := security.counter_cache=256B security.mac_cache=256B security.tree_cache=256B \
	security.counter_ways=2 security.mac_ways=2 security.tree_ways=2 security.minor_bits=2
TINY_CXL := salus.minor_bits=1 salus.cxl_minor_bits=2 \
	cxl.mapping_cache_entries=2 cxl.dirty_buffer_entries=2 dram.capacity=16MiB cxl.capacity=64MiB
sets = $(addprefix --set ,$(1))

campaigns:: attack-memory attack-baselines attack-host attack-peer attack-all-boundaries

## Each fails on an undetected attack or on any finding of the oracle.
attack-memory:
	$(ATTACK) -m salus $(call sets,$(TINY) $(TINY_MEMORY) $(TINY_CXL))

# With 4 B MACs, since naive's own 2 B let a forgery through now and then.
attack-baselines:
	$(ATTACK) $(addprefix -s ,naive pssm pssm-line mac-in-ecc vault morphable common-counters shm) \
		$(call sets,$(TINY) $(TINY_MEMORY) security.mac_bytes=4 dram.capacity=16MiB \
		common_counters.segment=1KiB shm.region=1KiB shm.stream_block=1KiB)

attack-host:
	$(ATTACK) -m laegis -s cc -s laegis $(call sets,$(TINY) uvm.manage_all=false \
		uvm.oversubscription=2 laegis.version_bits=2) -- 2048

attack-peer:
	$(ATTACK) -m multi-gpu $(call sets,$(TINY) peer.migration_threshold=48 otp.interval=200)

attack-all-boundaries:
	$(ATTACK) -m full-stack $(call sets,$(TINY) $(TINY_MEMORY) $(TINY_CXL) gpus=2 peer.migration_threshold=48)

bench:: bench-gpu bench-fast

## The figures of docs/performance.md.
bench-gpu:
	$(BIN)/python tools/bench.py

## The figures of docs/fast.md. It takes about a CPU hour.
bench-fast:
	$(BIN)/python tools/fast_bench.py

# So that a $ in a name stays text.
export override PROGRAMS := $(value PROGRAMS)
export override MACHINE := $(or $(value MACHINE),h100-nvl)

## The tables and plots of docs/validation.md. With PROGRAMS=FOLDER, your programs against Nsight Systems.
validation:
ifdef PROGRAMS
	$(BIN)/python tools/nsight.py
else
	$(BIN)/python tools/gpgpu_sim.py
	$(BIN)/python tools/h100.py
endif
