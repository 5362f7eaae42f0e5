.PHONY: bench

# The programs whose stacks are measured.
BENCH_PACKAGES += redis-tools nginx postgresql g++
# The cases share the system tests' helpers, and so need the Python for which those have their packages.
BENCH_PYTHON ?= /usr/bin/python3
BENCH_HISTORIES := $(addprefix $(B)/tests/bench/,scale_history busy_host)

# BENCH_FLAGS takes the names of cases, as in BENCH_FLAGS='firehose pressure'.
bench:
	@$(call install_packages,$(TEST_PACKAGES) $(BENCH_PACKAGES) $(BROWSER_PACKAGES) $(FLEET_PACKAGES))
	@$(SUBMAKE) test-programs $(B)/tests/bench/floor $(B)/tests/bench/unwind_copies \
		$(BENCH_HISTORIES)
	@PERFRECD_BUILD=$(abspath $(B)) $(BENCH_PYTHON) -B tests/bench/bench.py --json $(B)/bench.json $(BENCH_FLAGS)

$(B)/tests/bench/floor: $(B)/obj/tests/bench/floor.o
	@mkdir -p $(@D)
	@$(LINK)

$(B)/tests/bench/unwind_copies: $(B)/obj/tests/bench/unwind_copies.o \
		$(B)/obj/tests/bench/libdw_stack.o $(CORE)
	@mkdir -p $(@D)
	@$(LINK)

$(BENCH_HISTORIES): $(B)/%: $(B)/obj/%.o $(B)/obj/tests/bench/drawn_minutes.o $(CORE)
	@mkdir -p $(@D)
	@$(LINK)
