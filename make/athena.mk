.PHONY: athena-csmith athena-strided athena-workloads athena-results

campaigns:: athena-csmith athena-strided athena-workloads

## Each compares the output of every ATHENA mode with the plain build's.
athena-csmith:
	$(BIN)/python tools/athena_campaign.py csmith 300

athena-strided:
	$(BIN)/python tools/athena_campaign.py strided 40

athena-workloads:
	$(BIN)/python tools/athena_campaign.py workloads 5

athena-results:
	$(BIN)/sealsim reproduce athena -o docs/results
