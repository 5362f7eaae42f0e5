# Only the headers: libpfm4 is loaded when a name needs it, so a package must depend on it by name.
PACKAGES += libpfm4-dev
