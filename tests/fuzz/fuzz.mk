# `make fuzz` runs each libFuzzer target, or those in FUZZERS, for FUZZ_SECONDS.

FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 3
FUZZ_PROGRAMS := $(FUZZERS:%=$(BUILD)/tests/fuzz/%_fuzz)

.PHONY: fuzz fuzz-build fuzz-programs

fuzz-build:
	@.ci/packages/install build test lint
	+@$(REMAKE) BUILD=$(BUILD)/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined \
		CFLAGS='-O1 -g1' fuzz-programs

fuzz: fuzz-build ## run each parser under libFuzzer for FUZZ_SECONDS
	FUZZERS='$(FUZZERS)' FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) tests/fuzz

fuzz-programs: $(FUZZ_PROGRAMS)

$(FUZZ_PROGRAMS): %: %.o $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES) $(LDLIBS)
