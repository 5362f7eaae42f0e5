INSTALL_TARGETS += install-summarize
INSTALLED += $(LIBEXECDIR)/perfrecd-summarize

.PHONY: install-summarize

all: $(B)/perfrecd-summarize

$(B)/perfrecd-summarize: $(call objects,daemon/summarize/*.c) $(CORE)
	@echo "  LD  $@"
	@$(LINK)

install-summarize: $(B)/perfrecd-summarize
	install -Dm755 $< $(DESTDIR)$(LIBEXECDIR)/perfrecd-summarize
