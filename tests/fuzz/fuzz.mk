# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer, ASan and UBSan, and `make fuzz-NAME`
# runs one. Beside it, NAME.dict is its dictionary, and each NAME_seeds*.py DIR writes its first inputs.
# What a run learns or finds stays in $(B)/fuzz/NAME.

FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_PACKAGES := clang libclang-rt-dev python3
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_B := $(B)/fuzz

.PHONY: fuzz fuzz-deps $(FUZZ_NAMES:%=fuzz-%)

fuzz: $(FUZZ_NAMES:%=fuzz-%)

fuzz-deps:
	@$(call install_packages,$(FUZZ_PACKAGES))

# One build serves every target, so that parallel runs do not race to make the same objects.
.PHONY: fuzz-programs
fuzz-programs: fuzz-deps
	@$(SUBMAKE) B=$(FUZZ_B) CC=$(FUZZ_CC) CFLAGS='-O1 -g' \
		SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(FUZZ_NAMES:%=$(FUZZ_B)/tests/fuzz/fuzz_%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: fuzz-programs
	@mkdir -p $(FUZZ_B)/$*/corpus
	@$(foreach seeds,$(wildcard tests/fuzz/$*_seeds*.py),python3 -B $(seeds) $(FUZZ_B)/$*/corpus &&) true
	$(FUZZ_B)/tests/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(FUZZ_B)/$*/ \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(FUZZ_FLAGS) $(FUZZ_B)/$*/corpus

$(addprefix $(B)/tests/fuzz/fuzz_,binary_sum events host_lists sysfs): $(B)/obj/tests/unit/fake_root.o

$(B)/tests/fuzz/fuzz_%: $(B)/obj/tests/fuzz/fuzz_%.o $(DAEMON) $(CORE)
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer

$(B)/tests/fuzz/fuzz_question: $(call objects_under,daemon/ctl/question daemon/ctl/common)
