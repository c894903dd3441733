.PHONY: pmem-campaigns pmem-bench

## Every crash point of short sequences, then 10,000 crashes and 10,000 attacks for each scheme.
pmem-campaigns:
	cargo test --locked -p sealsim-sim --test pmem -- --ignored
	$(BIN)/python tools/pmem_checks.py campaigns

## The time to replay 50,000 transactions, and the RAM that a 32 GiB machine needs under --verify.
pmem-bench:
	$(BIN)/python tools/pmem_checks.py bench

campaigns:: pmem-campaigns
bench:: pmem-bench
