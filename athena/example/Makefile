# make run MBEDTLS_DIR=... [ATHENA_MODE=off|baseline|basic|mot|mst]
BUILD ?= build
CC := arm-none-eabi-gcc
ATHENA_TARGET := -mcpu=cortex-m7 -mthumb -mfloat-abi=hard -mfpu=fpv5-d16
ATHENA_BOARD := ../boards/mps2-an500
ATHENA_BUILD := $(BUILD)/athena
include ../athena.mk

$(BUILD)/logger.elf: $(BUILD)/logger.o $(ATHENA_DEPS)
	$(CC) $(ATHENA_TARGET) -T $(ATHENA_BOARD)/board.ld @$(ATHENA_BOARD)/link.flags \
	  $(call athena_path,$<) $(ATHENA_LDLIBS) -o $(call athena_path,$@)

$(BUILD)/logger.o: logger.c $(ATHENA_DEPS)
	$(CC) $(ATHENA_TARGET) $(ATHENA_CFLAGS) -O2 -Wall -c $< -o $(call athena_path,$@)

# Runs the firmware with its external RAM in a file, and then searches that file.
.PHONY: run
run: $(BUILD)/logger.elf
	cd $(call athena_path,$(BUILD)) && rm -f ram.bin && \
	qemu-system-arm -machine mps2-an500,memory-backend=ram -display none -serial none \
	  -object memory-backend-file,id=ram,size=16M,share=on,mem-path=ram.bin \
	  -semihosting-config enable=on,target=native -kernel logger.elf && \
	echo "records readable in external RAM: $$(grep -aoF 'patient ' ram.bin | wc -l)"
