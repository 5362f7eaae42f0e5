PACKAGES += libelf-dev zlib1g-dev
MODULES += libelf zlib
