# `make` builds build/ptop. `make run` and `make test` first install the packages that they lack.

VERSION := 0.1.0
BUILD ?= build
# The tests need the distribution's Python modules, which another python3 on PATH cannot see.
PYTHON ?= /usr/bin/python3
BPF_CC ?= clang
BPFTOOL ?= $(or $(shell PATH=$$PATH:/usr/sbin sh -c 'command -v bpftool'),bpftool)
CFLAGS ?= -O2 -g -fstack-protector-strong -fstack-clash-protection \
	  -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now

MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
X86 := $(filter x86_64-% i%86-%,$(MACHINE))
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	    $(if $(WERROR),-Werror)
OWN_CPPFLAGS := -iquote . -iquote $(BUILD) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
		-DNCURSES_WIDECHAR=1 -DPTOP_VERSION='"$(VERSION)"'
OWN_CFLAGS := -std=gnu11 -pthread $(WARNINGS) \
	      $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LIBRARIES := -lncursesw -ltinfo -ldw -lelf -lbpf -ljansson -liberty \
	     $(if $(X86),-lZydis,-lcapstone) -lzstd -llzma -lz -lm

ALL_SOURCES := $(sort $(shell find core sources tui -name '*.c'))
BPF_SOURCES := $(filter %.bpf.c,$(ALL_SOURCES))
SOURCES := $(filter-out $(BPF_SOURCES) tui/main.c,$(ALL_SOURCES))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETONS := $(BPF_SOURCES:%.bpf.c=$(BUILD)/%.skel.h)

COMPILE = $(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(OWN_CFLAGS) $(CFLAGS)
LINK = $(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed
# The kernel's asm/ headers lie in the multiarch folder, which clang omits for the BPF target.
BPF_FLAGS := -target bpf -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -iquote . \
	     -D__TARGET_ARCH_$(if $(X86),x86,arm64) -fdebug-prefix-map=$(CURDIR)=. \
	     -idirafter /usr/include/$(shell $(CC) -print-multiarch 2>/dev/null)
SAY = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-5s %s\n' $1 $@;)
# A make of its own, with every CPU unless the user has chosen.
REMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all run clean packages-present
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/ptop

run:
	@.ci/packages/install build
	+@$(REMAKE) all
	$(BUILD)/ptop $(ARGS)

clean:
	rm -rf $(BUILD)

packages-present:
	@.ci/packages/check '$(CC)' '$(BPF_CC)' '$(BPFTOOL)' $(CPPFLAGS)

$(BUILD)/ptop: $(BUILD)/tui/main.o $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -o $@ $^ $(LIBRARIES) $(LDLIBS)

$(BUILD)/libptop.a: $(OBJECTS)
	$(call SAY,AR)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/%.o: %.c | packages-present $(SKELETONS)
	@mkdir -p $(@D)
	$(call SAY,CC)$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/%.bpf.o: %.bpf.c | packages-present
	@mkdir -p $(@D)
	$(call SAY,BPF)$(BPF_CC) $(BPF_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $< && \
		$(BPFTOOL) gen object $@ $@.full

$(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	$(call SAY,SKEL)$(BPFTOOL) gen skeleton $< name $(notdir $*)_bpf >$@

-include $(ALL_SOURCES:%.c=$(BUILD)/%.d)
include $(wildcard tests/*.mk tests/*/*.mk .packaging/*.mk)
