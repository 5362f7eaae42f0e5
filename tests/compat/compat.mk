# `make test-compat` builds both releases from git's history, and gives today's programs what they wrote.

RELEASE := a265857
RELEASED := $(abspath $(B))/released
# The release that brought summaries and the fleet.
FORMAT_2 := 93289cd
# What they and their tests need beyond today's packages.
RELEASE_PACKAGES := git libinih-dev clickhouse-server
HAS_RELEASE = $(shell git cat-file -e '$(RELEASE)^{commit}' 2>/dev/null && echo yes)
# With its own flags, and no -Werror: a later compiler may find more to warn of.
RELEASE_MAKE = $(MAKE) -s --no-print-directory -C $(RELEASED) B=build CI= \
	$(if $(LIBPERF_SOURCE),LIBPERF_SOURCE=$(abspath $(LIBPERF_SOURCE)))

.PHONY: test-compat released released-2

$(RELEASED)/unpacked:
	@mkdir -p $(@D)
	@git archive $(RELEASE) | tar -x -C $(@D)
	@touch $@

released: $(RELEASED)/unpacked | $(GENERATED)
	@echo "  MAKE release $(RELEASE)"
	+@$(RELEASE_MAKE) all >/dev/null

released-2: | $(GENERATED)
	@echo "  MAKE release $(FORMAT_2)"
	@test -d $(RELEASED)-2/lib || { mkdir -p $(RELEASED)-2 && git archive $(FORMAT_2) | tar -x -C $(RELEASED)-2; }
	+@$(subst $(RELEASED),$(RELEASED)-2,$(RELEASE_MAKE)) all >/dev/null

test-compat:
	@$(call install_packages,$(TEST_PACKAGES) $(RELEASE_PACKAGES))
	@$(SUBMAKE) test-programs $(if $(HAS_RELEASE),released released-2)
	@PERFRECD_BUILD=$(abspath $(B)) PERFRECD_RELEASED=$(RELEASED) $(PYTEST) -q -rsfE -p no:cacheprovider \
		--timeout 300 tests/system/test_compatibility*.py $(PYTEST_FLAGS)
