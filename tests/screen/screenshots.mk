# Makes screenshots/*.png anew. It needs root. PYTEST_FLAGS='-k NAME' makes only some.

.PHONY: screenshots

screenshots: ## make the pictures in screenshots/ anew
	@.ci/packages/install build test guest screenshots
	+@$(REMAKE) all
	$(PYTEST) -o python_functions='shoot_*' tests/screen/screenshots.py
