$(B)/tests/workloads/waits: WORKLOAD_FLAGS := -O2 -fomit-frame-pointer
