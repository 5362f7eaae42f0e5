# perfrecd-ctl as it behaves with an older libperf, whichever one this machine has.
OLD_LIBPERF_CTL := $(B)/tests/perfrecd-ctl-old-libperf

test-programs: $(OLD_LIBPERF_CTL)

$(OLD_LIBPERF_CTL): $(call objects_under,tests/libperf daemon/ctl) $(DAEMON) $(CORE)
	@mkdir -p $(@D)
	@$(LINK) -Wl,--wrap=perf_mmap__read_done
