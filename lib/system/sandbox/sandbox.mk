PACKAGES += libseccomp-dev
MODULES += libseccomp
