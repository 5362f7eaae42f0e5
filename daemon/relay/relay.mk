INSTALL_TARGETS += install-relay
INSTALLED += $(LIBEXECDIR)/perfrecd-relay

.PHONY: install-relay

all: $(B)/perfrecd-relay

$(B)/perfrecd-relay: $(B)/obj/daemon/relay/main.o $(DAEMON) $(CORE)
	@echo "  LD  $@"
	@$(LINK)

install-relay: $(B)/perfrecd-relay
	install -Dm755 $< $(DESTDIR)$(LIBEXECDIR)/perfrecd-relay
