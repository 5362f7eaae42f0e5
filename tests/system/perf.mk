# perf 6.12, with its tables for every architecture. It judges our vendor events in `make test-vendor`,
# and the files of `make test-vm`.

PERF_612 := $(abspath $(B))/vm/perf/perf
PERF_612_PACKAGES := linux-source-6.12 flex bison libelf-dev libdw-dev libtraceevent-dev zlib1g-dev
# It only does small jobs, so it is built for a short build, with the least that they take.
PERF_612_FLAGS := WERROR=0 EXTRA_CFLAGS='-O0 -g0 -w -U_FORTIFY_SOURCE' DEBUG=1 JEVENTS_ARCH=all \
	PYTHON=python3 $(patsubst %,NO_%=1,LIBPYTHON LIBPERL LIBBPF SLANG JVMTI LIBUNWIND LIBNUMA \
	LIBAUDIT LIBCRYPTO LIBBABELTRACE LIBDEBUGINFOD LIBPFM4 LIBLLVM CAPSTONE DEMANGLE SDT AUXTRACE \
	SHELLCHECK PERF_READ_VDSO32 PERF_READ_VDSOX32)

.PHONY: test-vendor

test-vendor:
	@$(call install_packages,$(TEST_PACKAGES) $(PERF_612_PACKAGES))
	@$(SUBMAKE) test-programs $(PERF_612)
	@PERF=$(PERF_612) $(SYSTEM_PYTEST) $(VENDOR_TESTS) $(PYTEST_FLAGS)

$(PERF_612): tests/system/perf.mk
	@echo "  MAKE perf 6.12"
	@rm -rf $(@D) && mkdir -p $(@D)/source
	@xz -dcT0 /usr/src/linux-source-6.12.tar.xz | tar -C $(@D)/source -x --strip-components=1 \
		--wildcards --no-wildcards-match-slash '*/tools' '*/scripts' '*/arch/arm64/tools'
	@env -u MAKEFLAGS -u CFLAGS -u CPPFLAGS -u LDFLAGS -u DESTDIR make -j$$(nproc) -f Makefile.perf \
		-C $(@D)/source/tools/perf O=$(@D) $(PERF_612_FLAGS) $@ >$(@D)/log 2>&1 || \
		{ tail -n 30 $(@D)/log; exit 1; }
	@rm -rf $(@D)/source
