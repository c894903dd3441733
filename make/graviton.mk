.PHONY: graviton-invariants

## Graviton's invariants under a million random commands, and in every state of a tiny device.
graviton-invariants:
	cargo test --locked -p sealsim-graviton --lib -- --ignored --nocapture --test-threads 1

campaigns:: graviton-invariants
