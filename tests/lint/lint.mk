# `make lint` checks all code, but for the scripts in older-files, which came before their checks.

# Debian's npm needs Debian's nodejs, which conflicts with other builds of it.
LINT_PACKAGES := clang-format clang-tidy shellcheck flake8 mypy $(if $(shell command -v npm),,npm)
NODE_MODULES := build/node_modules

C_FILES = $(shell find daemon docs include lib tests -name '*.[ch]')
C_SOURCES = $(filter-out %.bpf.c,$(filter %.c,$(C_FILES)))
SHELL_FILES = $(shell grep -rlE '^.!/(usr/)?bin/(env )?(ba)?sh' .ci conf daemon debian lib tests)
new_files = $(filter-out $(file <tests/lint/older-files),$(shell find $(2) -name '*.$(1)'))
NEW_JAVASCRIPT = $(call new_files,js,daemon lib tests)
TYPED_JAVASCRIPT = $(filter-out tests/%,$(NEW_JAVASCRIPT))

.PHONY: lint lint-c lint-structure lint-shell lint-python lint-javascript format

lint:
	@$(call install_packages,$(TEST_PACKAGES) $(LINT_PACKAGES))
	@$(SUBMAKE) -k lint-structure lint-shell lint-python lint-javascript lint-c

lint-c: $(C_SOURCES:%.c=$(B)/tidy/%.ok)
	@clang-format --dry-run -Werror $(C_FILES)

# The object stands for the headers that the source includes.
$(B)/tidy/%.ok: %.c $(B)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@clang -fsyntax-only $(ALL_CPPFLAGS) -std=gnu11 -Wall -Wextra -Werror $<
	@clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -std=gnu11 >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint-structure: $(call objects,$(filter lib/% daemon/%,$(C_SOURCES)))
	@python3 -B tests/lint/structure.py $(B)/obj

lint-shell:
	@shellcheck -x $(SHELL_FILES)

lint-python:
	@flake8 --max-line-length 120 $(call new_files,py,daemon lib tests)
	@mypy --strict --cache-dir $(B)/mypy $(call new_files,py,daemon lib)

# Debian's eslint is older than the language that browsers have, so the makers' packages are used.
$(NODE_MODULES)/.package-lock.json: tests/lint/package.json tests/lint/package-lock.json
	@mkdir -p build && cp $^ build
	@npm ci --prefix build --silent --ignore-scripts

lint-javascript: $(NODE_MODULES)/.package-lock.json
	@NODE_PATH=$(NODE_MODULES) $(NODE_MODULES)/.bin/eslint -c tests/lint/eslint.config.js $(NEW_JAVASCRIPT)
	@$(if $(TYPED_JAVASCRIPT),$(NODE_MODULES)/.bin/tsc --allowJs --checkJs --noEmit --strict \
		--target es2023 --module es2022 --moduleResolution bundler \
		$(TYPED_JAVASCRIPT) $(call new_files,d.ts,lib))

format:
	@clang-format -i $(C_FILES)
