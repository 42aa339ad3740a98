# `make` builds build/ptop. `make run` and `make test` first install the packages that they lack.

VERSION := 0.1.0
BUILD ?= build
# The tests need the distribution's Python modules, which another python3 on PATH cannot see.
PYTHON ?= /usr/bin/python3
BPF_CC ?= clang
# Where to look for LLVM's demangler. `make run` unpacks one into build/packages.
CXXABI ?= $(wildcard $(addsuffix usr/lib/llvm-*/lib/libc++abi.a,build/packages/ /)) \
	  $(shell $(CC) -print-file-name=libc++abi.a 2>/dev/null)
CFLAGS ?= -O2 -g -fstack-protector-strong -fstack-clash-protection \
	  -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
BASH_COMPLETION_DIR ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions
SYSTEMD_UNIT_DIR ?= $(PREFIX)/lib/systemd/system
INSTALL ?= install
STRIP ?= strip

MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
X86 := $(filter x86_64-% i%86-%,$(MACHINE))
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	    $(if $(WERROR),-Werror)
OWN_CPPFLAGS := -iquote . -iquote $(BUILD) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
		-DNCURSES_WIDECHAR=1 -DPTOP_VERSION='"$(VERSION)"'
OWN_CFLAGS := -std=gnu11 -pthread $(WARNINGS) \
	      $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

COMPILE = $(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(OWN_CFLAGS) $(CFLAGS)
LINK = $(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed
# The kernel's asm/ headers lie in the multiarch folder, which clang omits for the BPF target.
BPF_FLAGS := -target bpf -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -iquote . \
	     -D__TARGET_ARCH_$(if $(X86),x86,arm64) -fdebug-prefix-map=$(CURDIR)=. \
	     -idirafter /usr/include/$(shell $(CC) -print-multiarch 2>/dev/null)
SAY = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-5s %s\n' $1 $@;)
SAY_LEFT_OUT = $(if $(LEFT_OUT),echo 'ptop is built without $(LEFT_OUT); see docs/installing.md.' >&2)
# A make of its own, with every CPU unless the user has chosen.
REMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

define NEWLINE


endef
# Sets PARTS, some of bpf, zydis, capstone, debuginfod and cxxabi; LEFT_OUT, in words;
# WORKING_BPFTOOL; and WORKING_CXXABI.
$(eval $(subst ;,$(NEWLINE),$(shell .ci/packages/parts '$(WITHOUT) $(if $(X86),,zydis)' \
	'$(BPF_CC) $(BPF_FLAGS)' '$(BPFTOOL)' '$(CXXABI)' \
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS))))
# $(call WITH,PART,THEN,ELSE)
WITH = $(if $(filter $1,$(PARTS)),$2,$3)

# A file in sources/absent takes the place of each part that is left out.
UNUSED_SOURCES := \
	$(call WITH,bpf,sources/absent/bpf.c,sources/bpf/% sources/instruments/offcpu/offcpu.c \
		sources/instruments/counters/by_switch.c %.bpf.c) \
	$(call WITH,zydis,,%/decoder_zydis.c) $(call WITH,capstone,,%/decoder_capstone.c) \
	$(call WITH,zydis capstone,sources/absent/disassembler.c) \
	$(call WITH,cxxabi,sources/absent/cxa_demangle.c) \
	$(call WITH,debuginfod,sources/absent/debuginfod.c,sources/symbolize/files/debuginfod.c)
LIBRARIES := -lncursesw -ltinfo -ldw -lelf $(call WITH,bpf,-lbpf) -ljansson -liberty \
	     $(call WITH,zydis,-lZydis) $(call WITH,capstone,-lcapstone) -lzstd -llzma -lz -lm \
	     $(call WITH,debuginfod,-ldl) $(call WITH,cxxabi,$(WORKING_CXXABI) -static-libgcc)
PARTS_TEXT := BPF: $(call WITH,bpf,yes,no)\n$\
	      disassembler: $(call WITH,zydis,Zydis,$(call WITH,capstone,Capstone,no))\n$\
	      debuginfod: $(call WITH,debuginfod,yes,no)\n$\
	      C++20 names: $(call WITH,cxxabi,yes,no)

ALL_SOURCES := $(filter-out $(UNUSED_SOURCES),$(sort $(shell find core sources tui -name '*.c')))
BPF_SOURCES := $(filter %.bpf.c,$(ALL_SOURCES))
SOURCES := $(filter-out $(BPF_SOURCES) tui/main.c tui/static/%,$(ALL_SOURCES))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
GENERATED := $(BUILD)/parts.h $(BPF_SOURCES:%.bpf.c=$(BUILD)/%.skel.h)

.PHONY: all run help clean install uninstall deb static packages-present
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/ptop ## build build/ptop

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.* ## /\1|/p' $(MAKEFILE_LIST) | awk -F'|' '{ printf "%-16s%s\n", $$1, $$2 }'

run: ## install the packages that the build lacks, build, and start ptop with ARGS
	@.ci/packages/install build
	+@$(REMAKE) all
	$(BUILD)/ptop $(ARGS)

clean: ## remove build/
	rm -rf $(BUILD)

packages-present:
	@.ci/packages/check '$(CC)' $(CPPFLAGS)
	$(if $(and $(ALL_PARTS),$(LEFT_OUT)),@echo 'ALL_PARTS is set but ptop would lack $(LEFT_OUT).' >&2; false)

# It is written again only when the parts change, and then ptop is linked again.
PARTS_DEFINITION := \#define PTOP_PARTS "$(PARTS_TEXT)"
ifneq ($(shell cat $(BUILD)/parts.h 2>/dev/null),$(PARTS_DEFINITION))
$(BUILD)/parts.h: packages-present
endif
$(BUILD)/parts.h:
	@mkdir -p $(@D)
	@printf '%s\n' '$(PARTS_DEFINITION)' >$@

$(BUILD)/ptop: $(BUILD)/tui/main.o $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -o $@ $^ $(LIBRARIES) $(LDLIBS)
	@$(SAY_LEFT_OUT)

$(BUILD)/libptop.a: $(OBJECTS) $(BUILD)/parts.h
	$(call SAY,AR)rm -f $@ && $(AR) qcs $@ $(OBJECTS)

$(BUILD)/%.o: %.c | packages-present $(GENERATED)
	@mkdir -p $(@D)
	$(call SAY,CC)$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/%.bpf.o: %.bpf.c | packages-present
	@mkdir -p $(@D)
	$(call SAY,BPF)$(BPF_CC) $(BPF_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $< && \
		$(WORKING_BPFTOOL) gen object $@ $@.full

$(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	$(call SAY,SKEL)$(WORKING_BPFTOOL) gen skeleton $< name $(notdir $*)_bpf >$@

install: $(BUILD)/ptop $(BUILD)/ptop.1 ## install the program, its manual page, completions and unit under PREFIX
	$(INSTALL) -D -m 755 $(BUILD)/ptop "$(DESTDIR)$(BINDIR)/ptop"
	$(INSTALL) -D -m 644 $(BUILD)/ptop.1 "$(DESTDIR)$(MANDIR)/man1/ptop.1"
	$(INSTALL) -D -m 644 tui/cli/completion/ptop.bash "$(DESTDIR)$(BASH_COMPLETION_DIR)/ptop"
	$(INSTALL) -D -m 644 tui/cli/completion/_ptop "$(DESTDIR)$(ZSH_COMPLETION_DIR)/_ptop"
	sed 's|@BINDIR@|$(BINDIR)|' tui/recorder/ptop-record.service | \
		$(INSTALL) -D -m 644 /dev/stdin "$(DESTDIR)$(SYSTEMD_UNIT_DIR)/ptop-record.service"

uninstall: ## remove what install put there
	rm -f "$(DESTDIR)$(BINDIR)/ptop" "$(DESTDIR)$(MANDIR)/man1/ptop.1" \
		"$(DESTDIR)$(BASH_COMPLETION_DIR)/ptop" "$(DESTDIR)$(ZSH_COMPLETION_DIR)/_ptop" \
		"$(DESTDIR)$(SYSTEMD_UNIT_DIR)/ptop-record.service"

$(BUILD)/ptop.1: docs/ptop.1 Makefile
	@mkdir -p $(@D)
	$(call SAY,MAN)sed 's/@VERSION@/$(VERSION)/' $< >$@

deb: ## build a Debian package
	rm -rf $(BUILD)/deb
	+@$(REMAKE) install DESTDIR=$(BUILD)/deb/debian/ptop PREFIX=/usr \
		ZSH_COMPLETION_DIR=/usr/share/zsh/vendor-completions
	STRIP='$(STRIP)' .packaging/deb/build $(BUILD)/deb $(VERSION) $(BUILD)

# Debian has no static Zydis, and a static program cannot load libdebuginfod.
static: ## build build/ptop-static, which needs no libraries
	+@$(REMAKE) BUILD=$(BUILD)/static WITHOUT='$(WITHOUT) zydis debuginfod' \
		$(BUILD)/static/standalone
	$(STRIP) -o $(BUILD)/ptop-static $(BUILD)/static/standalone

# The linker warns of each function that would load a shared object at run time.
$(BUILD)/standalone: $(BUILD)/tui/main.o $(BUILD)/tui/static/standalone.o \
		     $(BUILD)/terminals.c $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -static-pie -Wl,--gc-sections,--wrap=newterm,--fatal-warnings \
		-o $@ $^ -Wl,--start-group $(LIBRARIES) -Wl,--end-group $(LDLIBS)
	@$(SAY_LEFT_OUT)

$(BUILD)/terminals.c: tui/static/terminals
	@mkdir -p $(@D)
	$(call SAY,TERMS)$< >$@

-include $(ALL_SOURCES:%.c=$(BUILD)/%.d)
include $(wildcard tests/*.mk tests/*/*.mk)
