# The system tests of the daemon, its workers and its companions, on builds with sanitizers.

SANITIZED_TESTS := $(patsubst %,tests/system/test_%.py,sanitizers daemon state_dir service companions \
	companion_rights disk saved_binaries upload pyroscope)
SANITIZED_TESTS += tests/system/test_fleet_sending.py::test_three_recording_daemons_and_two_shards
# Of the crash tests only this one, as the others kill by the dozen and want the machine to themselves.
SANITIZED_TESTS += tests/system/test_crash.py::test_a_stopped_sessions_open_file_is_recovered
# These fill the CPUs, or use up the user's locked memory, so they run one at a time.
SANITIZED_LONE_TESTS := tests/system/test_record.py tests/system/test_flight.py
SANITIZED_LONE_TESTS += $(addprefix tests/system/test_python.py::, \
	test_interpreters_that_exec_and_are_killed_cost_nothing test_each_file_and_a_snapshot_stand_alone)
SANITIZED_PYTEST = PERFRECD_BUILD=$(abspath $(B)/$*) PERFRECD_SANITIZER=$* $(PYTEST) -q -rsfE \
	-p no:cacheprovider --timeout 300 $(PYTEST_FLAGS)
# Linked statically, the runtimes come before the tests' preloads, and share one report file.
ASAN_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-static-libasan -static-libubsan
TSAN_FLAGS := -fsanitize=thread -static-libtsan

.PHONY: test-asan test-tsan

test-asan: SANITIZER_FLAGS = $(ASAN_FLAGS)
test-tsan: SANITIZER_FLAGS = $(TSAN_FLAGS)
test-asan test-tsan: test-%:
	@$(call install_packages,$(TEST_PACKAGES) $(FLEET_PACKAGES))
	@$(SUBMAKE) B=$(B)/$* CFLAGS='-O1 -g' SANITIZE='$(SANITIZER_FLAGS)' test-programs
	@$(SANITIZED_PYTEST) -n 3 $(SANITIZED_TESTS)
	@$(SANITIZED_PYTEST) $(SANITIZED_LONE_TESTS)
