# The kernel source package gives perf's tables of events. It gives libperf too, where the system has
# none, as on Debian.

PACKAGES += linux-source-6.12|linux-source xz-utils bzip2
KERNEL_TARBALL ?= $(firstword $(wildcard /usr/src/linux-source-6.12.tar.* /usr/src/linux-source-*.tar.*))
LIBPERF_SOURCE ?= build/libperf-source
KERNEL_PATHS := lib/perf lib/api lib/zalloc.c lib/str_error_r.c include arch build scripts \
	perf/pmu-events/arch/x86 perf/pmu-events/arch/arm64

$(LIBPERF_SOURCE)/unpacked: lib/record/capture/libperf.mk
	@test -n "$(KERNEL_TARBALL)" || { echo "Linux's source is missing: run 'make deps'" >&2; exit 1; }
	@echo "  TAR $(KERNEL_TARBALL)"
	@mkdir -p $(@D)
	@tar -C $(@D) --strip-components=1 --wildcards --no-wildcards-match-slash \
		-xf $(KERNEL_TARBALL) $(patsubst %,'*/tools/%',$(KERNEL_PATHS))
	@touch $@

ifeq ($(shell $(PKG_CONFIG) --exists libperf 2>/dev/null && echo yes),yes)
MODULES += libperf
else
GENERATED += $(B)/libperf/libperf.a
EXTRA_CPPFLAGS += -isystem $(LIBPERF_SOURCE)/tools/lib/perf/include
EXTRA_LIBS += $(B)/libperf/libperf.a $(B)/libperf/libapi.a

# The kernel's makefiles must not see our flags and variables.
KERNEL_MAKE = env -u MAKEFLAGS -u CFLAGS -u CPPFLAGS -u LDFLAGS -u DESTDIR make -s WERROR=0 \
	CC='$(CC)' EXTRA_CFLAGS='-O2 -fPIC -Wno-error' $(LIBPERF_MAKEFLAGS)

$(B)/libperf/libperf.a: $(LIBPERF_SOURCE)/unpacked
	@echo "  MAKE libperf"
	@mkdir -p $(@D)
	@$(KERNEL_MAKE) -C $(LIBPERF_SOURCE)/tools/lib/api O=$(abspath $(@D))
	@$(KERNEL_MAKE) -C $(LIBPERF_SOURCE)/tools/lib/perf O=$(abspath $(@D)) libs
	@touch $@
endif
