# The page is one file: its script is dygraphs and our modules, joined.
PACKAGES += esbuild libjs-dygraphs
BROWSER_PACKAGES := chromium|chromium-browser firefox-esr|firefox python3-pil
DYGRAPHS ?= /usr/share/javascript/dygraphs/dygraph.min.js

PAGE_B := $(B)/page
# The page's Content-Security-Policy admits its own style and script, by their hashes.
page_hash = $$(sha256sum <$(1) | cut -c-64 | tr a-f A-F | basenc --base16 -d | base64)

$(PAGE_B)/page.js: $(wildcard lib/export/page/script/*.js)
	@mkdir -p $(@D)
	@grep -v '^//# sourceMappingURL' $(DYGRAPHS) >$@
	@esbuild --bundle --log-level=warning lib/export/page/script/main.js >>$@

$(PAGE_B)/page.html: lib/export/page/page.html lib/export/page/page.css $(PAGE_B)/page.js
	@sed -e "s|@STYLE_HASH@|$(call page_hash,lib/export/page/page.css)|" \
		-e "s|@SCRIPT_HASH@|$(call page_hash,$(PAGE_B)/page.js)|" $< >$@

EXTRA_CPPFLAGS += -DPAGE_DIR='"$(PAGE_B)"'
$(B)/obj/lib/export/html.o: $(PAGE_B)/page.html
