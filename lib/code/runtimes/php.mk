# For `make test-runtimes`. Excimer is the profiler that judges ours.
PHP_PACKAGES := php-cli php-fpm php-cgi php-twig php-excimer php-mbstring
BENCH_PACKAGES += php-cli
