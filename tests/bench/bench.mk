# `make bench` measures ptop beside its peers. BENCH names the parts to run; see tests/bench/run.py.

.PHONY: bench bench-programs

bench: ## measure ptop beside its peers; BENCH names the parts
	@.ci/packages/install build test slow guest
	+@$(REMAKE) all bench-programs
	PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests PTOP_BUILD=$(abspath $(BUILD)) \
		$(PYTHON) -m bench.run $(BENCH)

BENCH_PROGRAMS := $(BUILD)/tests/bench/scale $(BUILD)/tests/bench/week

bench-programs: $(BENCH_PROGRAMS)

$(BUILD)/tests/bench/scale: $(BUILD)/tests/bench/generator.o
$(BUILD)/tests/bench/week: $(BUILD)/tests/bench/services.o $(BUILD)/tests/bench/made_up_code.o

$(BENCH_PROGRAMS): %: %.o $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -o $@ $(filter %.o,$^) $(BUILD)/libptop.a $(LIBRARIES) $(LDLIBS)
