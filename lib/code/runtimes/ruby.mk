# For `make test-runtimes`.
RUBY_PACKAGES := ruby ruby-dev ruby-rack puma
BENCH_PACKAGES += ruby
