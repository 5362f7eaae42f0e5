.PHONY: bench

# The programs whose stacks are measured.
BENCH_PACKAGES += redis-tools nginx postgresql g++

# BENCH_FLAGS takes the names of cases, as in BENCH_FLAGS='firehose pressure'.
bench:
	@$(call install_packages,$(TEST_PACKAGES) $(BENCH_PACKAGES))
	@$(SUBMAKE) test-programs $(B)/tests/bench/floor $(B)/tests/bench/unwind_copies \
		$(B)/tests/bench/scale_history
	@PERFRECD_BUILD=$(abspath $(B)) python3 -B tests/bench/bench.py --json $(B)/bench.json $(BENCH_FLAGS)

$(B)/tests/bench/floor: $(B)/obj/tests/bench/floor.o
	@mkdir -p $(@D)
	@$(LINK)

$(B)/tests/bench/unwind_copies: $(B)/obj/tests/bench/unwind_copies.o \
		$(B)/obj/tests/bench/libdw_stack.o $(CORE)
	@mkdir -p $(@D)
	@$(LINK)

$(B)/tests/bench/scale_history: $(B)/obj/tests/bench/scale_history.o $(CORE)
	@mkdir -p $(@D)
	@$(LINK)
