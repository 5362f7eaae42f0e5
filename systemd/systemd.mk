UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
SERVICES := $(patsubst systemd/%.in,%,$(wildcard systemd/*.service.in))
SOCKETS := perfrecd.socket perfrecd-status.socket
CONFIG_FILE = $(DESTDIR)$(SYSCONFDIR)/perfrecd/perfrecd.conf

TEST_PACKAGES += systemd
INSTALL_TARGETS += install-service install-config
INSTALLED += $(addprefix $(UNITDIR)/,$(SERVICES) $(SOCKETS)) $(SYSUSERSDIR)/perfrecd.conf \
	$(DATADIR)/doc/perfrecd/perfrecd.conf

.PHONY: install-service install-config

install-service:
	install -Dm644 -t $(DESTDIR)$(UNITDIR) $(addprefix systemd/,$(SOCKETS))
	set -e; for unit in $(SERVICES); do \
		sed -e 's|@SBINDIR@|$(SBINDIR)|' -e 's|@BINDIR@|$(BINDIR)|' -e 's|@LIBEXECDIR@|$(LIBEXECDIR)|' \
			systemd/$$unit.in | install -m644 /dev/stdin $(DESTDIR)$(UNITDIR)/$$unit; \
	done
	install -Dm644 systemd/perfrecd.sysusers $(DESTDIR)$(SYSUSERSDIR)/perfrecd.conf

# A config that is there already stays, through install and uninstall alike. An install to a
# private prefix leaves the host's /etc alone.
install-config:
	install -Dm644 conf/perfrecd.conf $(DESTDIR)$(DATADIR)/doc/perfrecd/perfrecd.conf
ifneq ($(DESTDIR)$(filter /usr /usr/local,$(PREFIX))$(filter-out /etc,$(SYSCONFDIR)),)
	test -e $(CONFIG_FILE) || install -Dm644 conf/perfrecd.conf $(CONFIG_FILE)
endif
