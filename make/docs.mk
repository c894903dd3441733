.PHONY: docs docs-check results

## The references that are written from the code.
docs:
	$(BIN)/python tools/reference.py

## The pages and figures in docs/results.
results:
	$(BIN)/sealsim reproduce all -o docs/results

## Runs the manual's commands as they stand, the long ones too.
docs-check:
	SEALSIM_LONG_EXAMPLES=1 $(BIN)/pytest tests/test_docs.py

campaigns:: docs-check
