# The programs that users do not run themselves. Each is a folder here.
LIBEXEC_PROGRAMS := metrics relay summarize upload
INSTALL_TARGETS += $(LIBEXEC_PROGRAMS:%=install-%)
INSTALLED += $(LIBEXEC_PROGRAMS:%=$(LIBEXECDIR)/perfrecd-%)

.PHONY: $(LIBEXEC_PROGRAMS:%=install-%)

all: $(LIBEXEC_PROGRAMS:%=$(B)/perfrecd-%)

$(LIBEXEC_PROGRAMS:%=$(B)/perfrecd-%): $(B)/perfrecd-%: $(B)/obj/daemon/%/main.o $(DAEMON) $(CORE)
	@echo "  LD  $@"
	@$(LINK)

# A program links only the objects that it calls, and so only their libraries.
$(DAEMON): $(filter-out %/main.o,$(call objects,$(LIBEXEC_PROGRAMS:%=daemon/%/*.c)))

$(LIBEXEC_PROGRAMS:%=install-%): install-%: $(B)/perfrecd-%
	install -Dm755 -t $(DESTDIR)$(LIBEXECDIR) $<
