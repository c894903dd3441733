.PHONY: docs docs-check results quick-studies

## The references that are written from the code.
docs:
	$(BIN)/python tools/reference.py

## The pages and figures in docs/results.
results:
	$(BIN)/sealsim reproduce all -o docs/results

## Runs the manual's commands as they stand, the long ones too.
docs-check:
	SEALSIM_LONG_EXAMPLES=1 $(BIN)/pytest tests/test_docs.py

## Fails if a study is out of proportion at its quick size.
quick-studies:
	$(BIN)/sealsim reproduce all --quick -o target/quick-studies

campaigns:: docs-check quick-studies
