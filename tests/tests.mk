# The test suites and the linters. TESTS and PYTEST_FLAGS narrow a run.

TESTS ?= tests/unit tests/live tests/screen
PYTEST = PYTHONDONTWRITEBYTECODE=1 PTOP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -c tests/pytest.ini \
	 --junitxml=$(BUILD)/results/$@.xml $(PYTEST_FLAGS)
SANITIZED = $(REMAKE) BUILD=$(BUILD)/asan SANITIZE=address,undefined CFLAGS='-O1 -g'

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_HELPERS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))

.PHONY: test test-slow test-sanitized test-threads unit-programs lint format

test:
	@.ci/packages/install build test
	+@$(REMAKE) all
	+@$(SANITIZED) unit-programs
	$(PYTEST) -m 'not slow' $(TESTS)

test-slow:
	@.ci/packages/install build test slow
	+@$(REMAKE) all
	$(PYTEST) -m slow $(TESTS)

# The real program under the sanitizers. Their runtimes need more descriptors and memory than the
# tests of limits allow.
test-sanitized:
	@.ci/packages/install build test
	+@$(SANITIZED) all
	PTOP=$(abspath $(BUILD))/asan/ptop $(PYTEST) -m 'not slow' -k 'not limit' \
		$(filter-out tests/unit,$(TESTS))

# The tests in which the threads have most to do with each other.
THREADED_TESTS ?= tests/live/test_targets.py tests/live/test_names_jit.py tests/screen/test_causes.py

test-threads:
	@.ci/packages/install build test
	+@$(REMAKE) BUILD=$(BUILD)/tsan SANITIZE=thread CFLAGS='-O1 -g' all
	PTOP=$(abspath $(BUILD))/tsan/ptop TSAN_OPTIONS='halt_on_error=1 atexit_sleep_ms=0' \
		$(PYTEST) -m 'not slow' $(THREADED_TESTS)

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

.PHONY: test-packaging

test-packaging:
	@.ci/packages/install build test packaging
	+@$(REMAKE) all
	$(PYTEST) tests/packaging
