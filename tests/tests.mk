# The test suites and the linters. TESTS and PYTEST_FLAGS narrow a run.

TESTS ?= tests/unit tests/live tests/screen
PYTEST = PYTHONDONTWRITEBYTECODE=1 PTOP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -c tests/pytest.ini \
	 --junitxml=$(BUILD)/results/$@.xml $(PYTEST_FLAGS)
SANITIZED = $(REMAKE) BUILD=$(BUILD)/asan SANITIZE=address,undefined CFLAGS='-O1 -g'

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_HELPERS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))

.PHONY: test test-slow unit-programs lint format

test:
	@.ci/packages/install build test
	+@$(REMAKE) all
	+@$(SANITIZED) unit-programs
	$(PYTEST) -m 'not slow' $(TESTS)

test-slow:
	@.ci/packages/install build test slow
	+@$(REMAKE) all
	$(PYTEST) -m slow $(TESTS)

unit-programs: $(UNIT_TESTS)

$(BUILD)/tests/unit/helpers.a: $(UNIT_HELPERS)
	@mkdir -p $(@D)
	$(call SAY,AR)rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/helpers.a $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -o $@ $^ $(LIBRARIES) $(LDLIBS) -lcmocka

-include $(wildcard $(BUILD)/tests/*/*.d)

lint: $(SKELETONS)
	@.ci/packages/install build test lint
	@C_FLAGS="$(subst ",\",$(OWN_CPPFLAGS)) -std=gnu11" BPF_FLAGS='$(BPF_FLAGS)' .ci/lint $(FILES)

format:
	@.ci/lint --fix $(FILES)
