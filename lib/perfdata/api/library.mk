# The public library: public.o, and whatever it calls in the core.

PACKAGES += libxxhash-dev
OBJCOPY ?= objcopy
SONAME := libperfrecd.so.0
PUBLIC_OBJECTS := $(B)/obj/lib/perfdata/api/public.o $(CORE)

all: $(B)/libperfrecd.a $(B)/$(SONAME)

$(B)/$(SONAME): $(PUBLIC_OBJECTS) lib/perfdata/api/libperfrecd.map
	@echo "  LD  $@"
	@$(CC) $(ALL_CFLAGS) -shared -Wl,-soname,$(SONAME),--gc-sections,-z,relro,-z,now \
		-Wl,--version-script,lib/perfdata/api/libperfrecd.map $(LDFLAGS) -o $@ \
		$(PUBLIC_OBJECTS) $(shell $(PKG_CONFIG) --libs libzstd)

# One object whose inner symbols are local, so that they cannot clash with a program's own.
$(B)/libperfrecd.a: $(PUBLIC_OBJECTS)
	@echo "  AR  $@"
	@$(CC) -r -nostdlib -fno-lto -o $(B)/obj/libperfrecd.o $^
	@$(OBJCOPY) --localize-hidden -R '.gnu.lto_*' -R '.gnu.debuglto_*' $(B)/obj/libperfrecd.o
	@rm -f $@
	@$(AR) qcs $@ $(B)/obj/libperfrecd.o

INSTALL_TARGETS += install-library
INSTALLED += $(INCLUDEDIR)/perfrecd \
	$(addprefix $(LIBDIR)/,libperfrecd.a libperfrecd.so $(SONAME) pkgconfig/libperfrecd.pc)

.PHONY: install-library
install-library: $(B)/libperfrecd.a $(B)/$(SONAME)
	install -Dm644 -t $(DESTDIR)$(INCLUDEDIR)/perfrecd include/perfrecd/*.h
	install -Dm644 -t $(DESTDIR)$(LIBDIR) $^
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libperfrecd.so
	sed -e 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' \
		lib/perfdata/api/libperfrecd.pc.in | \
		install -Dm644 /dev/stdin $(DESTDIR)$(LIBDIR)/pkgconfig/libperfrecd.pc

# The tests decode a torn stream with zstd, and the benchmark takes peak memory from time.
TEST_PACKAGES += zstd time
