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
ATHENA_CIPHER ?= chacha20
ATHENA_MEMO_ENTRIES ?= 20
ATHENA_HOIST ?= 1
ATHENA_MST_REGIONS ?= 4
ATHENA_DAES ?= 0
ATHENA_DAES_SETS ?= 4

# A word for the shell, and a path that no tool takes for an option or a file of options.
athena_quote = '$(subst ','\'',$1)'
athena_under = $(call athena_quote,$(if $(filter /%,$(firstword $2)),,$1/)$2)
athena_path = $(call athena_under,.,$1)
athena_paths = $(foreach path,$1,$(call athena_path,$(path)))

# These are parts of targets' names, in which Make has no way to quote.
athena_syntax := \ : ; % = | * ? [
$(foreach name,ATHENA_BUILD ATHENA_PLUGIN ATHENA_BOARD ATHENA_DIR, \
  $(if $(word 2,$($(name)))$(strip $(foreach c,$(athena_syntax),$(findstring $c,$($(name))))), \
    $(error Make cannot take a space or any of $(athena_syntax) in $(name); use a relative path or a link)))
ifeq ($(wildcard $(ATHENA_DIR)/runtime/athena.ld),)
$(error Make cannot take a space in the path of athena.mk; use a relative path or a link)
endif

athena_runtime := $(ATHENA_DIR)/runtime
athena_keys := MODE SMR_SIZE BLOCK_SIZE WAYS CIPHER MEMO_ENTRIES HOIST MST_REGIONS DAES DAES_SETS
athena_includes := $(ATHENA_DIR)/include $(athena_runtime) $(athena_runtime)/mbedtls
athena_flags := $(ATHENA_TARGET) $(foreach key,$(athena_keys),-DATHENA_$(key)=$(ATHENA_$(key))) \
  @$(call athena_path,$(athena_runtime)/compile.flags) \
  $(foreach folder,$(athena_includes),-I$(call athena_path,$(folder))) \
  -I$(call athena_path,$(MBEDTLS_DIR)) -I$(call athena_path,$(MBEDTLS_DIR)/include)
athena_sources := $(wildcard $(athena_runtime)/*/*.c $(addsuffix /*.[cS],$(ATHENA_BOARD)))
athena_objects := $(patsubst %,$(ATHENA_BUILD)/%.o,$(notdir $(athena_sources)))

# Compile with ATHENA_CFLAGS, link with ATHENA_LDLIBS last, and make both depend on ATHENA_DEPS.
ATHENA_CFLAGS := -I$(call athena_path,$(ATHENA_DIR)/include) -fno-ipa-reference-addressable
# The C++ library, if there is one, must be in the group, since it calls what the runtime wraps.
athena_cxx := $(if $(wildcard $(shell $(ATHENA_CC) -print-file-name=libstdc++.a)),-lstdc++)
ATHENA_LDLIBS := -T$(call athena_path,$(athena_runtime)/athena.ld) \
  -Wl,--start-group $(call athena_path,$(ATHENA_BUILD)/libathena.a) $(athena_cxx) -lc -lm \
  -Wl,--end-group
# A command that takes a linked program, and prints what is protected and what is not.
ATHENA_REPORT := sh $(call athena_path,$(ATHENA_DIR)/report.sh)
ATHENA_DEPS := $(ATHENA_BUILD)/libathena.a
ifneq ($(ATHENA_MODE),off)
ATHENA_CFLAGS += -fplugin=$(call athena_under,$(CURDIR),$(ATHENA_PLUGIN)) \
  $(addprefix -fplugin-arg-athena-,mode=$(ATHENA_MODE) block-size=$(ATHENA_BLOCK_SIZE) \
  memo-entries=$(ATHENA_MEMO_ENTRIES) hoist=$(ATHENA_HOIST))
ATHENA_LDLIBS += @$(call athena_path,$(athena_runtime)/libc/wrap.flags)
ATHENA_DEPS += $(ATHENA_PLUGIN)
endif

$(ATHENA_BUILD)/athena.so: $(wildcard $(ATHENA_DIR)/plugin/*)
	mkdir -p $(call athena_path,$(@D))
	$(ATHENA_HOST_CXX) @$(call athena_paths,$(addprefix $(ATHENA_DIR)/plugin/,compile.flags athena.cc)) \
	  -o $(call athena_path,$@) -isystem "$$($(ATHENA_CC) -print-file-name=plugin)/include"

$(ATHENA_BUILD)/libathena.a: $(athena_objects)
	rm -f $(call athena_path,$@)
	$(ATHENA_AR) rcs $(call athena_paths,$@ $^)

# Only numbers go through `eval`, which would expand a path a second time.
define athena_compile
$$(word $1,$$(athena_objects)): $$(word $1,$$(athena_sources)) $$(ATHENA_BUILD)/flags
	$$(ATHENA_CC) $$(athena_flags) -MMD -MQ $$(call athena_quote,$$@) \
	  -c $$(call athena_path,$$<) -o $$(call athena_path,$$@)
endef
$(foreach number,$(shell seq $(words $(athena_sources))),$(eval $(call athena_compile,$(number))))
-include $(athena_objects:.o=.d)

# Rewritten only when a setting changes, which then rebuilds all that depends on it.
$(ATHENA_BUILD)/flags: athena_always
	@mkdir -p $(call athena_path,$(@D))
	@flags=$(call athena_quote,$(athena_flags)); file=$(call athena_path,$@); \
	  printf '%s\n' "$$flags" | cmp -s - "$$file" || printf '%s\n' "$$flags" > "$$file"
.PHONY: athena_always

.DEFAULT_GOAL := $(athena_goal)
