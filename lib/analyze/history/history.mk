PACKAGES += libsqlite3-dev
MODULES += sqlite3
