CARGO ?= cargo
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))

.PHONY: build demo test

build:
	$(CARGO) build --release --locked

# Runs a Lua program without and with the JIT, and shows what the JIT did.
demo: build
	@$(TARGET)/release/jitd-lua demo/compare.lua

# The tests that need outside tools are marked `ignore`, so that `cargo test` needs none.
test:
	$(CARGO) test --workspace --locked --no-fail-fast
	bash vms/lua/tests/with_tools.sh "$(TARGET)/test-tools" \
		$(CARGO) test --workspace --locked --test jit -- --ignored
