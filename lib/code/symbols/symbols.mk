# libiberty has the demanglers. It is a static library, where libstdc++ would load with every verb.
PACKAGES += libdebuginfod-dev libdw-dev libiberty-dev liblzma-dev
MODULES += libdw liblzma
EXTRA_LIBS += -liberty

# Debian's nodejs conflicts with other builds of it, so one that is installed is left alone.
TEST_PACKAGES += $(if $(shell command -v node),,nodejs)
TEST_PACKAGES += binutils debuginfod dwz golang-go lld llvm $(if $(shell command -v rustc),,rustc)
$(B)/tests/workloads/frameless: WORKLOAD_FLAGS := -fomit-frame-pointer
$(B)/tests/workloads/chains: WORKLOAD_FLAGS := -O0 -falign-functions=1

# Distributions set it, and no test or benchmark may ask a server that it did not start.
unexport DEBUGINFOD_URLS

.PHONY: newest-go
newest-go:
	@.ci/install-go $(abspath $(B))/go
