# Tests on real kernels under QEMU. GUEST_TESTS narrows a run.

GUEST_TESTS ?= tests/guest

.PHONY: test-guest

test-guest: ## test on real kernels under QEMU
	@.ci/packages/install build test guest
	+@$(REMAKE) all
	$(PYTEST) $(GUEST_TESTS)
