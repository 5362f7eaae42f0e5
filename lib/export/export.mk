PACKAGES += zlib1g-dev
MODULES += zlib
JUDGE_PACKAGES += golang-go autofdo
