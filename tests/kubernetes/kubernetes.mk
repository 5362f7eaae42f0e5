# `make test-kubernetes` runs the shipped manifest in a cluster of one emulated node.

KUBERNETES_PACKAGES := qemu-system-x86 cpio e2fsprogs openssl etcd-server
KUBERNETES := $(abspath $(B))/kubernetes

.PHONY: test-kubernetes kubernetes-lab

test-kubernetes:
	@$(call install_packages,$(TEST_PACKAGES) $(IMAGE_PACKAGES) $(KUBERNETES_PACKAGES))
	@$(SUBMAKE) kubernetes-lab
	@$(VM_PYTEST) tests/kubernetes $(PYTEST_FLAGS)

kubernetes-lab: $(KUBERNETES).ok $(abspath $(B))/vm/linux-6.12-amd64.ok image-file test-programs

$(KUBERNETES).ok:
	@echo "  GET Kubernetes"
	@command -v micromamba >/dev/null || { echo "Install micromamba, to get it from conda-forge." >&2; exit 1; }
	@rm -rf $(KUBERNETES)
	@micromamba create -y -q --no-deps -p $(KUBERNETES) -c conda-forge \
		$(patsubst %,kubernetes-%=1.34,server node client)
	@touch $@
