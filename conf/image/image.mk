# `make image` makes an OCI image of the programs, with this host's libraries and no registry.

# All but buildah go into the image. No program links the libraries, but they are loaded when needed.
IMAGE_PACKAGES := buildah busybox-static|busybox ca-certificates libpfm4 libdebuginfod1
IMAGE_ROOT := $(B)/image-root

.PHONY: image image-file

image:
	@$(call install_packages,$(IMAGE_PACKAGES))
	@$(SUBMAKE) image-file

image-file: all
	@rm -rf $(IMAGE_ROOT)
	@install -D -t $(IMAGE_ROOT)$(BINDIR) $(B)/perfrecd-ctl
	@install -D -t $(IMAGE_ROOT)$(SBINDIR) $(B)/perfrecd
	@install -D -t $(IMAGE_ROOT)$(LIBEXECDIR) $(LIBEXEC_PROGRAMS:%=$(B)/perfrecd-%)
	@find $(IMAGE_ROOT) -type f -exec strip --strip-debug {} +
	@install -Dm644 -t $(IMAGE_ROOT)/etc/perfrecd conf/perfrecd.conf
	@install -Dm644 debian/copyright $(IMAGE_ROOT)/usr/share/doc/perfrecd/copyright
	@conf/image/fill $(IMAGE_ROOT)
	@conf/image/pack $(IMAGE_ROOT) $(B)/perfrecd-image.tar localhost/perfrecd:$(VERSION) \
		--env PATH=$(SBINDIR):$(BINDIR):/usr/bin --cmd perfrecd --user 0:perfrecd
	@echo "  OCI $(B)/perfrecd-image.tar"
