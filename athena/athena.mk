# Builds ATHENA's plug-in and runtime for a Makefile that includes this one. README.md shows how.
ATHENA_DIR := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
athena_goal := $(.DEFAULT_GOAL)

ifndef MBEDTLS_DIR
$(error set MBEDTLS_DIR to the source of Mbed TLS 3.6)
endif
ifndef ATHENA_TARGET
$(error set ATHENA_TARGET to the flags that choose your core, such as -mcpu=cortex-m7)
endif

ATHENA_CC ?= arm-none-eabi-gcc
ATHENA_AR ?= arm-none-eabi-ar
ATHENA_HOST_CXX ?= g++
ATHENA_BUILD ?= build/athena
# Another path shares one built plug-in between projects.
ATHENA_PLUGIN ?= $(ATHENA_BUILD)/athena.so
# The folder of a bundled board, if you have no start-up code of your own.
ATHENA_BOARD ?=

ATHENA_MODE ?= mot
ATHENA_SMR_SIZE ?= 131072
ATHENA_BLOCK_SIZE ?= 256
ATHENA_WAYS ?= 0
ATHENA_MEMO_ENTRIES ?= 20
ATHENA_HOIST ?= 1
ATHENA_MST_REGIONS ?= 4
ATHENA_DAES ?= 0
ATHENA_DAES_SETS ?= 4

athena_runtime := $(ATHENA_DIR)/runtime
athena_keys := MODE SMR_SIZE BLOCK_SIZE WAYS MEMO_ENTRIES HOIST MST_REGIONS DAES DAES_SETS
athena_flags := $(ATHENA_TARGET) $(foreach key,$(athena_keys),-DATHENA_$(key)=$(ATHENA_$(key))) \
  @$(athena_runtime)/compile.flags -I$(ATHENA_DIR)/include -I$(athena_runtime) \
  -I$(athena_runtime)/aes -I$(MBEDTLS_DIR) -I$(MBEDTLS_DIR)/include \
  $(addprefix -I,$(addsuffix /include,$(ATHENA_BOARD)))
athena_sources := $(wildcard $(athena_runtime)/*/*.c $(addsuffix /*.[cS],$(ATHENA_BOARD)))
athena_objects := $(patsubst %,$(ATHENA_BUILD)/%.o,$(notdir $(athena_sources)))

# Compile with ATHENA_CFLAGS, link with ATHENA_LDLIBS last, and make both depend on ATHENA_DEPS.
ATHENA_CFLAGS := -I$(ATHENA_DIR)/include
ATHENA_LDLIBS := $(athena_runtime)/athena.ld \
  -Wl,--start-group $(ATHENA_BUILD)/libathena.a -lc -lm -Wl,--end-group
ATHENA_DEPS := $(ATHENA_BUILD)/libathena.a
ifneq ($(ATHENA_MODE),off)
ATHENA_CFLAGS += -fplugin=$(abspath $(ATHENA_PLUGIN)) $(addprefix -fplugin-arg-athena-, \
  mode=$(ATHENA_MODE) block-size=$(ATHENA_BLOCK_SIZE) memo-entries=$(ATHENA_MEMO_ENTRIES) \
  hoist=$(ATHENA_HOIST))
ATHENA_LDLIBS += @$(athena_runtime)/libc/wrap.flags
ATHENA_DEPS += $(ATHENA_PLUGIN)
endif

$(ATHENA_BUILD)/athena.so: $(wildcard $(ATHENA_DIR)/plugin/*)
	mkdir -p $(@D)
	$(ATHENA_HOST_CXX) @$(ATHENA_DIR)/plugin/compile.flags $(ATHENA_DIR)/plugin/athena.cc -o $@ \
	  -isystem $(shell $(ATHENA_CC) -print-file-name=plugin)/include

$(ATHENA_BUILD)/libathena.a: $(athena_objects)
	rm -f $@
	$(ATHENA_AR) rcs $@ $^

define athena_compile
$(ATHENA_BUILD)/$(notdir $1).o: $1 $(ATHENA_BUILD)/flags
	$(ATHENA_CC) $(athena_flags) -MMD -c $$< -o $$@
endef
$(foreach source,$(athena_sources),$(eval $(call athena_compile,$(source))))
-include $(athena_objects:.o=.d)

# Rewritten only when a setting changes, which then rebuilds all that depends on it.
$(ATHENA_BUILD)/flags: athena_always
	@mkdir -p $(@D)
	@echo '$(athena_flags)' | cmp -s - $@ || echo '$(athena_flags)' > $@
.PHONY: athena_always

.DEFAULT_GOAL := $(athena_goal)
