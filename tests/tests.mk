# The test suites and the linters. TESTS and PYTEST_FLAGS narrow a run.

# The unit tests are built in the idle time of those before them, so they go last.
TESTS ?= tests/harness tests/screen tests/live tests/unit
# pytest 6 ignores pythonpath in pytest.ini.
PYTEST = PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$(CURDIR)/tests PTOP_BUILD=$(abspath $(BUILD)) \
	 $(PYTHON) -m pytest -c tests/pytest.ini --junitxml=$(BUILD)/results/$@.xml $(PYTEST_FLAGS)
SANITIZED_SETTINGS = BUILD=$(BUILD)/asan SANITIZE=address,undefined CFLAGS='-O1 -g1'

# As a shared library beside ASan's, gcc's UBSan ignores log_path, by which the tests find reports.
ifneq ($(findstring undefined,$(SANITIZE)),)
LINK += $(if $(findstring clang,$(shell $(CC) --version)),,-static-libasan -static-libubsan)
endif

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_HELPERS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))

.PHONY: test test-slow test-sanitized threads-build test-threads unit-programs screen-programs lint format

test: ## run the unit, live and screen tests; TESTS narrows them
	@.ci/packages/install build test
	+@$(REMAKE) all screen-programs
	PTOP_UNIT_BUILD="make -s $(SANITIZED_SETTINGS) unit-programs" $(PYTEST) -m 'not slow' $(TESTS)

test-slow: ## run the tests that need other linkers, runtimes, servers or perf
	@.ci/packages/install build test slow
	+@$(REMAKE) all screen-programs
	$(PYTEST) -m slow $(TESTS)

test-sanitized: ## run the live and screen tests on a ptop with ASan and UBSan
	@.ci/packages/install build test
	+@$(REMAKE) $(SANITIZED_SETTINGS) all screen-programs
	PTOP=$(abspath $(BUILD))/asan/ptop $(PYTEST) -m 'not slow' \
		$(filter-out tests/unit tests/harness,$(TESTS))

# The tests in which the threads have most to do with each other: targets, the symbolizer, off-CPU.
THREADED_TESTS ?= \
	$(patsubst %,tests/live/test_%.py,targets names_bulky names_files names_jit srcline stuck waiting) \
	$(patsubst %,tests/screen/test_%.py,causes names recordings night)

threads-build:
	@.ci/packages/install build test
	+@$(REMAKE) BUILD=$(BUILD)/tsan SANITIZE=thread CFLAGS='-O2 -g1' all screen-programs

test-threads: threads-build ## run the tests of the threads on a ptop with TSan
	PTOP=$(abspath $(BUILD))/tsan/ptop $(PYTEST) -m 'not slow' $(THREADED_TESTS)

unit-programs: $(UNIT_TESTS)

$(BUILD)/tests/unit/helpers.a: $(UNIT_HELPERS)
	@mkdir -p $(@D)
	$(call SAY,AR)rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/helpers.a $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -o $@ $^ $(LIBRARIES) $(LDLIBS) -lcmocka

screen-programs: $(BUILD)/tests/screen/night

$(BUILD)/tests/screen/night: %: %.o $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -o $@ $^ $(LIBRARIES) $(LDLIBS)

-include $(wildcard $(BUILD)/tests/*/*.d)

lint: $(GENERATED) ## check the layout, and lint every file or those in FILES
	@.ci/packages/install build test lint
	@C_FLAGS="$(subst ",\",$(OWN_CPPFLAGS)) -std=gnu11" BPF_FLAGS='$(BPF_FLAGS)' .ci/lint $(FILES)

format: ## format every file or those in FILES
	@.ci/lint --fix $(FILES)

.PHONY: test-packaging test-releases

test-packaging: ## test installing, the Debian package and the static build
	@.ci/packages/install build test packaging
	+@$(REMAKE) all
	$(PYTEST) tests/packaging

test-releases: ## try make run and make test in bare roots of Debian 11, 12 and 13
	@.ci/packages/install test releases
	$(PYTEST) -rA tests/packaging/releases.py
