.PHONY: scheme-bench wheel-check

## Fails if an edit of a user's crate takes over 20 CPU seconds to give its result.
scheme-bench:
	$(BIN)/python tools/scheme_bench.py

WHEEL := $(abspath target/wheel-check)

## Installs the last commit afresh from its git URL. Then follows the tutorials and
## docs/add-a-scheme.md in full with that, and an empty cache.
wheel-check:
	rm -rf $(WHEEL)
	$(BIN)/python -m venv $(WHEEL)/venv
	PYTHONPATH= $(WHEEL)/venv/bin/pip install --quiet 'sealsim[torch] @ git+file://localhost$(CURDIR)' pytest
	PYTHONPATH= SEALSIM_CACHE=$(WHEEL)/cache SEALSIM_LONG_EXAMPLES=1 \
		$(WHEEL)/venv/bin/pytest --durations=4 tests/test_docs.py -k 'the_tutorial or page_on_crates'

bench:: scheme-bench
campaigns:: wheel-check
