TEST_PACKAGES += musl-tools
JUDGE_PACKAGES += clang lld golang-go

$(B)/tests/workloads/stacks: WORKLOAD_FLAGS := -O2 -fomit-frame-pointer -fno-stack-clash-protection
