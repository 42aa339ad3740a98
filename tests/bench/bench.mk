# `make bench` measures ptop beside its peers. BENCH names the parts to run; see tests/bench/run.py.

.PHONY: bench bench-programs

bench: ## measure ptop beside its peers; BENCH names the parts
	@.ci/packages/install build test slow guest
	+@$(REMAKE) all bench-programs
	PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests PTOP_BUILD=$(abspath $(BUILD)) \
		$(PYTHON) -m bench.run $(BENCH)

bench-programs: $(BUILD)/tests/bench/scale

$(BUILD)/tests/bench/scale: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/*.c)) $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -o $@ $^ $(LIBRARIES) $(LDLIBS)
