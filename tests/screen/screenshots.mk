# Makes screenshots/*.png anew. It needs root. PYTEST_FLAGS='-k NAME' makes only some.

.PHONY: screenshots

screenshots:
	@.ci/packages/install build test guest screenshots
	+@$(REMAKE) all
	$(PYTEST) -o python_functions='shoot_*' tests/screen/screenshots.py
