# The BPF program is built with clang whatever CC is, and is the same for every machine.
BPF_CC ?= clang
PACKAGES += clang libbpf-dev
MODULES += libbpf

SAMPLER_OBJECT := $(B)/obj/lib/code/runtimes/bpf/sampler.bpf.o
EXTRA_CPPFLAGS += -DSAMPLER_OBJECT='"$(SAMPLER_OBJECT)"'

# The host's headers serve, as only types of a fixed size are used.
BPF_CPPFLAGS = --target=bpf -Ilib -idirafter /usr/include/$$($(BPF_CC) -print-multiarch) \
	$(addprefix -include ,$(sort $(wildcard lib/code/runtimes/*/sample.bpf.h)))
$(B)/tidy/lib/code/runtimes/bpf/sampler.bpf.ok: private ALL_CPPFLAGS = $(BPF_CPPFLAGS) -g

# libbpf needs the BTF that -g gives.
$(SAMPLER_OBJECT): lib/code/runtimes/bpf/sampler.bpf.c
	@mkdir -p $(@D)
	@echo "  BPF $<"
	@$(BPF_CC) $(BPF_CPPFLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall $(if $(CI),-Werror) \
		-MMD -MP -c -o $@ $<

$(B)/obj/lib/code/runtimes/sampler.o: $(SAMPLER_OBJECT)

TEST_PACKAGES += gunicorn python3-dev

.PHONY: runtimes
runtimes:
	@.ci/install-runtimes $(abspath $(B))

TEST_PACKAGES += openjdk-17-jdk-headless

# For the guest, in which javac would be too slow.
$(B)/tests/workloads/java.jar: $(wildcard tests/workloads/*.java)
	@echo "  JAR $@"
	@rm -rf $(@:.jar=) && javac --release 11 -d $(@:.jar=) $^ && jar -c -f $@ -C $(@:.jar=) .

vm-arm64: $(B)/tests/workloads/java.jar
