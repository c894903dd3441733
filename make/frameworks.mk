.PHONY: operator-database validation-frameworks

## Fails if one of PyTorch's operators gives another value than the CPU, and is not refused by name.
operator-database:
	$(BIN)/python tools/operator_database.py

## The tables of docs/python.md.
validation-frameworks:
	$(BIN)/python tools/frameworks.py operators
	$(BIN)/python tools/frameworks.py llama

campaigns:: operator-database
