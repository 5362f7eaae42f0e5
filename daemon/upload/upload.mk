PACKAGES += nettle-dev libexpat1-dev
MODULES += nettle expat
TEST_PACKAGES += rclone openssl
INSTALL_TARGETS += install-upload
INSTALLED += $(LIBEXECDIR)/perfrecd-upload

.PHONY: install-upload

all: $(B)/perfrecd-upload

# In the archive for the sake of the tests. No other program calls them, so none links libcurl.
$(DAEMON): $(filter-out %/main.o,$(call objects,daemon/upload/*.c))

$(B)/perfrecd-upload: $(B)/obj/daemon/upload/main.o $(DAEMON) $(CORE)
	@echo "  LD  $@"
	@$(LINK)

install-upload: $(B)/perfrecd-upload
	install -Dm755 $< $(DESTDIR)$(LIBEXECDIR)/perfrecd-upload
