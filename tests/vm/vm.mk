# `make test-vm` boots real kernels under QEMU's software emulation; docs/testing.md describes it.

VM := $(abspath $(B))/vm
VM_PACKAGES := qemu-system-x86 qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross cpio \
	linux-source-6.12 flex bison libelf-dev libdw-dev libtraceevent-dev zlib1g-dev lintian
VM_UNPACK := tests/vm/packages $(VM)/apt
VM_MODULES := virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk brd
VM_PYTEST = PERFRECD_BUILD=$(abspath $(B)) $(PYTEST) -q -rsfE -p no:cacheprovider
# The system tests that perf 6.12 judges too.
VM_SYSTEM_TESTS := tests/system/test_record.py

.PHONY: test-vm vm-lab vm-install vm-debs vm-arm64

test-vm:
	@$(call install_packages,$(TEST_PACKAGES) $(DEB_PACKAGES) $(RELEASE_PACKAGES) $(VM_PACKAGES))
	@$(SUBMAKE) vm-lab
	@$(VM_PYTEST) tests/vm $(PYTEST_FLAGS)
	@$(if $(PYTEST_FLAGS),,PERF=$(VM)/perf/perf $(VM_PYTEST) $(VM_SYSTEM_TESTS))

vm-lab: $(VM)/perf/perf $(VM)/linux-6.1-amd64.ok $(VM)/linux-6.12-amd64.ok \
	$(VM)/linux-6.12-arm64.ok vm-install vm-debs vm-arm64

# The cloud flavour leaves out only drivers, and is a third of the size.
$(VM)/linux-6.1-%.ok:
	@echo "  GET Linux 6.1 for $*"
	@$(VM_UNPACK) $* kernel $(@:.ok=) linux-image-cloud-$* $(VM_MODULES)

$(VM)/linux-6.12-%.ok:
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

# It only reads small files, so it is built for a short build, with the least that reading takes.
VM_PERF_FLAGS := WERROR=0 EXTRA_CFLAGS='-O0 -g0 -w -U_FORTIFY_SOURCE' DEBUG=1 \
	$(patsubst %,NO_%=1,LIBPYTHON LIBPERL JEVENTS LIBBPF SLANG JVMTI LIBUNWIND LIBNUMA LIBAUDIT \
	LIBCRYPTO LIBBABELTRACE LIBDEBUGINFOD LIBPFM4 LIBLLVM CAPSTONE DEMANGLE SDT AUXTRACE SHELLCHECK \
	PERF_READ_VDSO32 PERF_READ_VDSOX32)

$(VM)/perf/perf:
	@echo "  MAKE perf 6.12"
	@mkdir -p $(@D) $(VM)/perf-source
	@xz -dcT0 /usr/src/linux-source-6.12.tar.xz | tar -C $(VM)/perf-source -x --strip-components=1 \
		--wildcards --no-wildcards-match-slash '*/tools' '*/scripts' '*/arch/arm64/tools'
	@env -u MAKEFLAGS -u CFLAGS -u CPPFLAGS -u LDFLAGS -u DESTDIR make -j$$(nproc) -f Makefile.perf \
		-C $(VM)/perf-source/tools/perf O=$(@D) $(VM_PERF_FLAGS) $@ >$(@D)/log 2>&1 || \
		{ tail -n 30 $(@D)/log; exit 1; }
	@rm -rf $(VM)/perf-source
