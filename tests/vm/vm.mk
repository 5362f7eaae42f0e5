# `make test-vm` boots real kernels under QEMU's software emulation; docs/testing.md describes it.

VM := $(abspath $(B))/vm
VM_PACKAGES := qemu-system-x86 qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross cpio \
	$(PERF_612_PACKAGES) lintian
VM_UNPACK := tests/vm/packages $(VM)/apt
VM_MODULES := virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk brd \
	failover net_failover virtio_net veth overlay
VM_PYTEST = PERFRECD_BUILD=$(abspath $(B)) $(PYTEST) -q -rsfE -p no:cacheprovider
# The system tests that perf 6.12 judges too.
VM_SYSTEM_TESTS := tests/system/test_record.py

.PHONY: test-vm vm-lab vm-install vm-debs vm-arm64

test-vm:
	@$(call install_packages,$(TEST_PACKAGES) $(DEB_PACKAGES) $(RELEASE_PACKAGES) $(VM_PACKAGES))
	@$(SUBMAKE) vm-lab
	@$(VM_PYTEST) tests/vm $(PYTEST_FLAGS)
	@$(if $(PYTEST_FLAGS),,PERF=$(PERF_612) $(VM_PYTEST) $(VM_SYSTEM_TESTS))

vm-lab: $(PERF_612) $(VM)/linux-6.1-amd64.ok $(VM)/linux-6.12-amd64.ok \
	$(VM)/linux-6.12-arm64.ok vm-install vm-debs vm-arm64

# The cloud flavour leaves out only drivers, and is a third of the size.
$(VM)/linux-6.1-%.ok: tests/vm/vm.mk
	@echo "  GET Linux 6.1 for $*"
	@$(VM_UNPACK) $* kernel $(@:.ok=) linux-image-cloud-$* $(VM_MODULES)

$(VM)/linux-6.12-%.ok: tests/vm/vm.mk
	@echo "  GET Linux 6.12 for $*"
	@$(VM_UNPACK) $* kernel $(@:.ok=) linux-image-6.12-cloud-$* $(VM_MODULES)

vm-install: test-programs
	@rm -rf $(VM)/install
	@$(MAKE) -s --no-print-directory install DESTDIR=$(VM)/install >/dev/null

# The package, and one from which to upgrade: the last release's or, with no history, the same.
vm-debs: deb-file $(if $(HAS_RELEASE),released)
	@rm -rf $(VM)/old && mkdir -p $(VM)
	@cp $(B)/perfrecd_*.deb $(VM)/new.deb
	+@$(if $(HAS_RELEASE),$(RELEASE_MAKE) deb-file >/dev/null)
	@dpkg-deb -R $(if $(HAS_RELEASE),$(RELEASED)/build/perfrecd_*.deb,$(VM)/new.deb) $(VM)/old
	@sed -i 's/^Version: .*/Version: $(VERSION)~old/' $(VM)/old/DEBIAN/control
	@dpkg-deb --root-owner-group -Znone -b $(VM)/old $(VM)/old.deb >/dev/null
	@rm -r $(VM)/old

VM_ARM64_PACKAGES = $(sort $(filter %-dev,$(PACKAGES)))
VM_SYSROOT := $(VM)/sysroot-arm64
VM_PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(VM_SYSROOT) \
	PKG_CONFIG_LIBDIR=$(VM_SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(VM_SYSROOT)/usr/share/pkgconfig \
	pkg-config

# Both builds unpack libperf's source to one place, so the native one goes first.
vm-arm64: | $(GENERATED)
	@echo '$(VM_ARM64_PACKAGES)' | cmp -s - $(VM_SYSROOT).ok || { \
		echo "  GET libraries for arm64" && \
		$(VM_UNPACK) arm64 tree $(VM_SYSROOT) $(VM_ARM64_PACKAGES) && \
		echo '$(VM_ARM64_PACKAGES)' >$(VM_SYSROOT).ok; }
	@$(MAKE) --no-print-directory B=$(VM)/arm64 CFLAGS=-O2 AR=aarch64-linux-gnu-ar \
		CC='aarch64-linux-gnu-gcc --sysroot=$(VM_SYSROOT)' PKG_CONFIG='$(VM_PKG_CONFIG)' \
		LDFLAGS=-Wl,-rpath-link,$(VM_SYSROOT)/usr/lib/aarch64-linux-gnu \
		LIBPERF_MAKEFLAGS='ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-' \
		$(addprefix $(VM)/arm64/,perfrecd perfrecd-ctl perfrecd-metrics) \
		$(addprefix $(VM)/arm64/tests/workloads/,cycles faults stacks)
