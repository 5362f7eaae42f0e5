PERF_PACKAGE := linux-perf|linux-tools-generic
TEST_PACKAGES += libcmocka-dev python3-pytest python3-pytest-timeout python3-pytest-xdist \
	$(PERF_PACKAGE) procps strace
PYTEST ?= pytest-3
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

UNIT_TESTS := $(patsubst %.c,$(B)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out $(B)/obj/tests/unit/test_%,$(call objects,tests/unit/*.c))
WORKLOADS := $(patsubst %.c,$(B)/%,$(wildcard tests/workloads/*.c))
PRELOADS := $(patsubst %.c,$(B)/%.so,$(wildcard tests/preload/*.c))

.PHONY: test test-unit test-sanitized test-system test-page test-runtimes test-programs

test:
	@$(call install_packages,$(TEST_PACKAGES) $(JUDGE_PACKAGES))
	@$(SUBMAKE) test-programs test-unit
	@$(SUBMAKE) test-sanitized
	@$(SUBMAKE) test-system

test-programs: all $(WORKLOADS) $(PRELOADS)

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo "$$test"; $$test; done

test-sanitized:
	@$(MAKE) --no-print-directory B=$(B)/sanitized CFLAGS='-O1 -g' SANITIZE='$(SANITIZERS)' test-unit

# Most system tests wait more than they work, so several run at once. These kill by the dozen, fill the
# CPUs or use up the user's locked memory, and get the machine to themselves.
LONE_TESTS := $(patsubst %,tests/system/test_%.py,crash history_crash record flight)
# `make test-runtimes` has these, which want large downloads.
RUNTIME_TESTS := $(patsubst %,tests/system/test_%.py,python php ruby java node node_dotnet go_names viewers)
# So do those of `make test-page` and `make test-fleet`.
PAGE_TESTS := tests/system/test_page.py
FLEET_TESTS := $(wildcard tests/system/test_fleet_*.py)
# `make test-vendor` builds a perf for these.
VENDOR_TESTS := $(wildcard tests/system/test_vendor_*.py)
SYSTEM_PYTEST = PERFRECD_BUILD=$(abspath $(B)) $(PYTEST) -q -rsfE -p no:cacheprovider --timeout 300

test-system: test-programs
ifdef PYTEST_FLAGS
	@$(SYSTEM_PYTEST) tests/system $(PYTEST_FLAGS)
else
	@$(SYSTEM_PYTEST) -n 3 --dist loadfile tests/system \
		$(addprefix --ignore=,$(LONE_TESTS) $(RUNTIME_TESTS) $(PAGE_TESTS) $(FLEET_TESTS) $(VENDOR_TESTS))
	@$(SYSTEM_PYTEST) $(LONE_TESTS)
endif

test-page:
	@$(call install_packages,$(TEST_PACKAGES) $(JUDGE_PACKAGES) $(BROWSER_PACKAGES))
	@$(SUBMAKE) test-programs
	@$(SYSTEM_PYTEST) $(PAGE_TESTS) $(PYTEST_FLAGS)

test-runtimes:
	@$(call install_packages,$(TEST_PACKAGES) $(JUDGE_PACKAGES) $(PHP_PACKAGES) $(RUBY_PACKAGES) hotspot)
	@$(MAKE) --no-print-directory -k runtimes newest-go $(if $(CI),,|| echo "Going on with Debian's runtimes alone." >&2)
	@$(SUBMAKE) test-programs
	@$(SYSTEM_PYTEST) $(RUNTIME_TESTS) $(PYTEST_FLAGS)

$(B)/tests/unit/%: $(B)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(DAEMON) $(CORE)
	@mkdir -p $(@D)
	@$(LINK) -lcmocka

# Workloads keep every frame and every call, so that their profiles are known.
$(B)/tests/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE -Wall -Wextra $(if $(CI),-Werror) -O1 -g -pthread -Wl,--build-id \
		-fno-omit-frame-pointer -fno-optimize-sibling-calls $(WORKLOAD_FLAGS) -o $@ $<

# Libraries for LD_PRELOAD, with which tests make system calls fail.
$(B)/tests/preload/%.so: tests/preload/%.c
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE -Wall -Wextra $(if $(CI),-Werror) -O1 -g -shared -fPIC -o $@ $< -ldl
