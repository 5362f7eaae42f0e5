# Only the headers: libpfm4 is loaded when a name needs it, so a package must depend on it by name.
PACKAGES += libpfm4-dev

# perf's tables are the same for every build, whatever its flags and its architecture.
PACKAGES += python3 zstd
VENDOR_TABLES := $(LIBPERF_SOURCE)/vendor-tables

$(VENDOR_TABLES): lib/system/host/vendor_tables.py $(LIBPERF_SOURCE)/unpacked
	@echo "  GEN $@"
	@python3 -B $< $(LIBPERF_SOURCE)/tools/perf/pmu-events/arch $@

GENERATED += $(VENDOR_TABLES)
EXTRA_CPPFLAGS += -DVENDOR_TABLES='"$(VENDOR_TABLES)"'
$(B)/obj/lib/system/host/vendor.o: $(VENDOR_TABLES)
