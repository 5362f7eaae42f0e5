PACKAGES += libcurl4-gnutls-dev
MODULES += libcurl
