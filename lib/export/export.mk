PACKAGES += zlib1g-dev
MODULES += zlib
JUDGE_PACKAGES += golang-go hotspot chromium|chromium-browser

PAGE := lib/page
PAGE_B := $(B)/page
# The page's Content-Security-Policy admits its own style and script, by their hashes.
page_hash = $$(sha256sum <$(1) | cut -c-64 | tr a-f A-F | basenc --base16 -d | base64)

$(PAGE_B)/page.js: $(PAGE)/model.js $(PAGE)/draw.js $(PAGE)/main.js
	@mkdir -p $(@D)
	@cat $^ >$@

$(PAGE_B)/page.html: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_B)/page.js
	@sed -e "s|@STYLE_HASH@|$(call page_hash,$(PAGE)/page.css)|" \
		-e "s|@SCRIPT_HASH@|$(call page_hash,$(PAGE_B)/page.js)|" $< >$@

EXTRA_CPPFLAGS += -DPAGE_DIR='"$(PAGE_B)"'
$(B)/obj/lib/export/html.o: $(PAGE_B)/page.html
