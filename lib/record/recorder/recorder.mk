# Every sample passes through these files. Optimized as one, they take 7% less of the drain thread.
SAMPLE_PATH := capture/ring capture/drain recorder/pipeline stream/stream stream/sample
LTO_FLAGS := -flto -ffat-lto-objects
HAS_LTO = $(shell $(CC) -Werror $(LTO_FLAGS) -fsyntax-only -x c /dev/null 2>/dev/null && echo yes)

$(SAMPLE_PATH:%=$(B)/obj/lib/record/%.o): private ALL_CFLAGS += $(if $(SANITIZE),,$(if $(HAS_LTO),$(LTO_FLAGS)))
