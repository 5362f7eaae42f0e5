# Each part of the tree adds its own libraries, packages and targets in a *.mk file beside it.

VERSION := 0.2.0
B ?= build

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SBINDIR ?= $(PREFIX)/sbin
LIBDIR ?= $(PREFIX)/lib
LIBEXECDIR ?= $(PREFIX)/libexec/perfrecd
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= /etc

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE = $(MAKE) --no-print-directory $(JOBS)

# Debian package names; a|b takes the first that the distribution has.
PACKAGES := gcc libc6-dev pkg-config uthash-dev libzstd-dev libcap-dev libjansson-dev
TEST_PACKAGES :=
# Large programs that judge our output. Only the targets that test install them; without one, its tests skip.
JUDGE_PACKAGES :=
# pkg-config names. A program links only those that it calls.
MODULES := libzstd libcap jansson
# Targets that `make install` runs, and the paths that `make uninstall` removes.
INSTALL_TARGETS :=
INSTALLED = $(BINDIR)/perfrecd-ctl

ALL_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPERFRECD_VERSION='"$(VERSION)"' \
	-Iinclude -Ilib -Idaemon $(EXTRA_CPPFLAGS) $(MODULE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes $(if $(CI),-Werror) \
	-pthread -fPIC -fvisibility=hidden -fno-strict-aliasing -fstack-protector-strong \
	-ffunction-sections -fdata-sections $(SANITIZE) $(CFLAGS)
MODULE_CFLAGS = $(eval MODULE_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(MODULES)))$(MODULE_CFLAGS)
LIBS = $(EXTRA_LIBS) $(shell $(PKG_CONFIG) --libs $(MODULES)) -lm
LINK = $(CC) $(ALL_CFLAGS) -Wl,--as-needed,--gc-sections,-z,relro,-z,now $(LDFLAGS) -o $@ \
	$(filter %.o,$^) $(filter %.a,$^) $(LIBS)

# Installs what building needs, and the packages given.
install_packages = .ci/install-packages $(foreach p,$(PACKAGES) $(1),'$(p)')
objects = $(patsubst %.c,$(B)/obj/%.o,$(wildcard $(1)))
objects_under = $(call objects,$(sort $(shell find $(1) -name '*.c' ! -name '*.bpf.c')))
CORE := $(B)/libcore.a
DAEMON := $(B)/libdaemon.a

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all deps install uninstall clean

include $(sort $(wildcard lib/*/*.mk lib/*/*/*.mk daemon/*.mk daemon/*/*.mk systemd/*.mk docs/*.mk \
	debian/*.mk conf/*/*.mk tests/*.mk tests/*/*.mk))

all: $(B)/perfrecd-ctl

$(B)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(CORE): $(call objects_under,lib) $(EXTRA_CORE)
$(DAEMON): $(filter-out %/main.o,$(call objects_under,daemon/common daemon/config daemon/control daemon/supervisor))
$(CORE) $(DAEMON):
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

$(B)/perfrecd-ctl: $(call objects_under,daemon/ctl) $(DAEMON) $(CORE)
	@echo "  LD  $@"
	@$(LINK)

deps:
	@$(call install_packages,$(TEST_PACKAGES))

install: all $(INSTALL_TARGETS)
	install -Dm755 $(B)/perfrecd-ctl $(DESTDIR)$(BINDIR)/perfrecd-ctl

uninstall:
	rm -rf $(addprefix $(DESTDIR),$(INSTALLED))

clean:
	rm -rf $(B)

-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
