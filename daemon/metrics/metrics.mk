PACKAGES += libmicrohttpd-dev
MODULES += libmicrohttpd
TEST_PACKAGES += procps
JUDGE_PACKAGES += prometheus
INSTALLED += $(DATADIR)/perfrecd/perfrecd.rules.yml

.PHONY: install-rules
install-metrics: install-rules
install-rules:
	install -Dm644 conf/perfrecd.rules.yml $(DESTDIR)$(DATADIR)/perfrecd/perfrecd.rules.yml
