PACKAGES += libsystemd-dev
MODULES += libsystemd
INSTALL_TARGETS += install-daemon
INSTALLED += $(SBINDIR)/perfrecd
TO_LIBEXECDIR := $(shell realpath -ms --relative-to='$(SBINDIR)' '$(LIBEXECDIR)')
FROM_BINDIR := $(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBEXECDIR)')
EXTRA_CPPFLAGS += -DSBINDIR_TO_LIBEXECDIR='"$(TO_LIBEXECDIR)"' -DBINDIR_TO_LIBEXECDIR='"$(FROM_BINDIR)"'

.PHONY: install-daemon FORCE

all: $(B)/perfrecd

$(B)/perfrecd: $(B)/obj/daemon/supervisor/main.o $(DAEMON) $(CORE)
	@echo "  LD  $@"
	@$(LINK)

# Relative, so that a build serves any PREFIX and DESTDIR. It is rewritten only when it changes.
$(B)/obj/libexecdir: FORCE
	@mkdir -p $(@D)
	@echo '$(TO_LIBEXECDIR) $(FROM_BINDIR)' | cmp -s - $@ || echo '$(TO_LIBEXECDIR) $(FROM_BINDIR)' >$@

$(B)/obj/daemon/supervisor/process/programs.o: $(B)/obj/libexecdir

install-daemon: $(B)/perfrecd
	install -Dm755 $< $(DESTDIR)$(SBINDIR)/perfrecd
