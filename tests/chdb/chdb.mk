# `make test-fleet` runs the fleet's tests against Debian's ClickHouse, and against a current one from its makers' chdb.

FLEET_PACKAGES := clickhouse-server zookeeper python3-zstandard
CHDB := build/chdb

.PHONY: test-fleet

$(CHDB)/node_modules/.package-lock.json: tests/chdb/package.json
	@echo "  GET chdb"
	@mkdir -p $(CHDB) && cp $^ $(CHDB)
	@npm install --prefix $(CHDB) --loglevel error --no-audit --no-fund --ignore-scripts >/dev/null

test-fleet:
	@$(call install_packages,$(TEST_PACKAGES) $(FLEET_PACKAGES) $(BROWSER_PACKAGES) $(if $(shell command -v npm),,npm))
	@$(SUBMAKE) test-programs $(CHDB)/node_modules/.package-lock.json
	@$(SYSTEM_PYTEST) -n 2 --dist loadfile $(FLEET_TESTS) $(PYTEST_FLAGS)
