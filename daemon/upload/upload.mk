PACKAGES += nettle-dev libexpat1-dev
MODULES += nettle expat
TEST_PACKAGES += rclone openssl
