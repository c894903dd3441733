.PHONY: athena-csmith athena-strided athena-workloads athena-interrupts athena-results athena-lint

lint: athena-lint
campaigns:: athena-csmith athena-strided athena-workloads athena-interrupts

## Each compares the output of every ATHENA mode with the plain build's.
athena-csmith:
	$(BIN)/python tools/athena_campaign.py csmith 300

athena-strided:
	$(BIN)/python tools/athena_campaign.py strided 40

athena-workloads:
	$(BIN)/python tools/athena_campaign.py workloads 5

## Preempts tasks and handlers at many periods, and then measures the longest wait of an interrupt.
athena-interrupts:
	$(BIN)/python tools/athena_interrupts.py 60

athena-results:
	$(BIN)/sealsim reproduce athena -o docs/results

## Warnings are errors here, and not in users' builds, whose compilers may be newer.
ATHENA_LINT = arm-none-eabi-gcc -mcpu=cortex-m7 @athena/runtime/compile.flags -Werror -fsyntax-only \
  -Iathena/include -Iathena/runtime
athena-lint:
	g++ @athena/plugin/compile.flags -Werror -fsyntax-only athena/plugin/athena.cc \
	  -isystem "$$(arm-none-eabi-gcc -print-file-name=plugin)/include"
	$(ATHENA_LINT) athena/runtime/libc/*.c athena/runtime/paths/*.c athena/runtime/cxx/*.c \
	  athena/boards/*/*.c athena/example/*.c
	for mode in off baseline mot 'mst -DATHENA_DAES' 'basic -DATHENA_CIPHER=aes'; do \
	  $(ATHENA_LINT) -DATHENA_MODE=$$mode athena/runtime/core/*.c || exit; \
	done
