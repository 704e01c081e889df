CARGO ?= cargo
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
BINDIR = $(PREFIX)/bin
DATADIR = $(PREFIX)/share/jitd
DOCDIR = $(PREFIX)/share/doc/jitd
UNITDIR = $(PREFIX)/lib/systemd/system
# Where `install` finds the programs.
BUILT = $(TARGET)/release

# How much `fuzz` tries.
UNITS ?= 1000000
PROGRAMS ?= 200000
SEED ?= $(shell date +%s)0000000

.PHONY: build demo fuzz install test test-python

build:
	$(CARGO) build --release --locked

# Runs a Lua program without and with the JIT, and shows what the JIT did.
demo: build
	@$(TARGET)/release/jitd-lua demo/compare.lua
	@bash demo/service.sh $(TARGET)/release

# It builds nothing, so that cargo never runs as root.
install:
	@test -x "$(BUILT)/jitd" && test -x "$(BUILT)/jitd-lua" || \
		{ echo "jitd and jitd-lua are not in $(BUILT); run make first" >&2; exit 1; }
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" "$(BUILT)/jitd" "$(BUILT)/jitd-lua"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)" systemd/jitd.toml dashboards/alerts.yml dashboards/*.json
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" docs/*.md docs/*.svg
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" systemd/jitd.socket
	sed -e 's|@BINDIR@|$(BINDIR)|' -e 's|@DOCDIR@|$(DOCDIR)|' -e 's|@SYSCONFDIR@|$(SYSCONFDIR)|' \
		systemd/jitd.service.in >"$(DESTDIR)$(UNITDIR)/jitd.service"
	chmod 644 "$(DESTDIR)$(UNITDIR)/jitd.service"
	install -D -m 644 systemd/jitd.sysusers "$(DESTDIR)$(PREFIX)/lib/sysusers.d/jitd.conf"
	config="$(DESTDIR)$(SYSCONFDIR)/jitd/jitd.toml"; \
		test -e "$$config" || test -L "$$config" || install -D -m 644 systemd/jitd.toml "$$config"

# The tests that need outside tools are marked `ignore`, so that `cargo test` needs none.
test:
	$(CARGO) test --workspace --locked --no-fail-fast
	bash scripts/with_tools.sh "$(TARGET)/test-tools" \
		$(CARGO) test --workspace --locked --no-fail-fast \
		--test jit --test operations --test service --test survival --test tools -- --ignored --skip python::
	$(MAKE) test-python

test-python:
	$(CARGO) test --workspace --locked --no-run
	CARGO="$(CARGO)" bash scripts/test_python.sh "$(TARGET)"

# The long runs of the generators, from a new seed each time. They take about two hours of CPU.
fuzz:
	$(CARGO) build --release --locked --workspace
	$(BUILT)/jitd-fuzz-ir --seed $(SEED) --count $(UNITS)
	$(BUILT)/jitd-fuzz-ir --seed $(SEED) --mutate --count $$(($(UNITS) / 5))
	$(BUILT)/jitd-fuzz-lua --seed $(SEED) --count $(PROGRAMS)
	$(BUILT)/jitd-fuzz-lua --seed $(SEED) --count $$(($(PROGRAMS) / 10 + 1)) --wrong-profiles
	for mode in generational incremental generational,emergency incremental,emergency; do \
		JITD_COLLECT=$$mode $(BUILT)/jitd-fuzz-lua --seed $(SEED) --count $$(($(PROGRAMS) / 200 + 1)) --timeout 60 \
			--lua $(BUILT)/jitd-lua-checked --reference $(BUILT)/jitd-lua || exit; \
	done
