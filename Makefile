CARGO ?= cargo
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
SHAREDIR = $(PREFIX)/share
DOCDIR = $(SHAREDIR)/doc/jitd
UNITDIR = $(PREFIX)/lib/systemd/system
# Where `install` finds the programs and libraries.
BUILT = $(TARGET)/release

# How much `fuzz` tries.
UNITS ?= 1000000
PROGRAMS ?= 200000
SEED ?= $(shell date +%s)0000000

.PHONY: build dashboards deb demo dist dist-test fuzz install test test-build test-python test-quick pytest python-suites

build:
	$(CARGO) build --release --locked
	$(CARGO) rustc --profile archive --locked --package jitd-capi --crate-type staticlib
	$(MAKE) $(BUILT)/liblua5.4.so.0 $(BUILT)/include/lua.h $(BUILT)/linked/libjitd.a ARCHIVE=$(TARGET)/archive/libjitd.a

# One object with only what jitd.h needs, so that a VM gets no more whatever flags it links with. Rust's own symbols
# become local, and cannot clash with those of another library in Rust.
%/linked/libjitd.a: $(ARCHIVE) agent/capi/include/jitd.h
	mkdir -p $(@D)
	$(LD) -r -S --gc-sections $$(sed -n '/^ *\/\//!s/.*\<\(jitd_[a-z_]*\)(.*/-u \1/p' $(word 2,$^)) $< -o $(@D)/jitd.o
	objcopy --wildcard --keep-global-symbol='jitd_*' --keep-global-symbol='__jit_debug_*' -R .llvmbc -R .llvmcmd $(@D)/jitd.o
	strip --strip-unneeded $(@D)/jitd.o
	$(AR) rcs $@ $(@D)/jitd.o

# The agent's threads and its handlers for `fork` and `exit` outlive a `dlclose`.
%/liblua5.4.so.0: %/libjitd_liblua.a vms/lua/liblua/exports.map
	$(CC) $(LDFLAGS) -shared -o $@ -u lua_newstate $< -lm -ldl -lpthread \
		-Wl,-soname,$(@F),--version-script,$(word 2,$^),--gc-sections,-Bsymbolic-functions,-S,-z,defs,-z,nodelete

# Lua's public headers, which the patch leaves alone, from the newest build of its source.
%/include/lua.h: %/jitd-lua
	mkdir -p $(@D)
	cd "$$(dirname "$$(ls -t $*/build/jitd-lua-*/out/lua/lua.h | head -n 1)")" && cp lauxlib.h lua.h luaconf.h lualib.h $(@D)

# Runs a Lua program without and with the JIT, and shows what the JIT did.
demo: build
	@$(TARGET)/release/jitd-lua demo/compare.lua
	@bash demo/service.sh $(TARGET)/release

# Usage: $(call generate,FILE,COMMAND)
generate = install -d "$$(dirname "$(DESTDIR)$1")" && $2 >"$(DESTDIR)$1" && chmod 644 "$(DESTDIR)$1"
FILL_IN = sed -e 's|@BINDIR@|$(BINDIR)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	-e 's|@DOCDIR@|$(DOCDIR)|; s|@SYSCONFDIR@|$(SYSCONFDIR)|; s|@VERSION@|$(VERSION)|'

# It builds nothing, so that cargo never runs as root.
install:
	@for file in jitd jitd-lua include/lua.h linked/libjitd.a libjitd.so liblua5.4.so.0; do \
		test -e "$(BUILT)/$$file" || { echo "$$file is not in $(BUILT); run make first" >&2; exit 1; }; \
	done
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" "$(BUILT)/jitd" "$(BUILT)/jitd-lua"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" agent/capi/include/jitd.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" "$(BUILT)/linked/libjitd.a"
	install -m 644 "$(BUILT)/libjitd.so" "$(DESTDIR)$(LIBDIR)/libjitd.so.0"
	ln -sf libjitd.so.0 "$(DESTDIR)$(LIBDIR)/libjitd.so"
	$(call generate,$(LIBDIR)/pkgconfig/jitd.pc,$(FILL_IN) agent/capi/jitd.pc.in)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)/jitd" "$(BUILT)/liblua5.4.so.0"
	ln -sf liblua5.4.so.0 "$(DESTDIR)$(LIBDIR)/jitd/liblua5.4.so"
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)/jitd/include" "$(BUILT)"/include/*.h
	install -d "$(DESTDIR)$(LIBDIR)/jitd/bin"
	ln -sfr "$(DESTDIR)$(BINDIR)/jitd-lua" "$(DESTDIR)$(LIBDIR)/jitd/bin/lua5.4"
	install -D -m 644 -t "$(DESTDIR)$(SHAREDIR)/lua/5.1" vms/luajit/jitd.lua
	install -D -m 644 -t "$(DESTDIR)$(SHAREDIR)/man/man1" vms/lua/jitd-lua.1
	umask 022 && "$(BUILT)/jitd" manual "$(DESTDIR)$(SHAREDIR)/man/man1"
	$(call generate,$(SHAREDIR)/bash-completion/completions/jitd,"$(BUILT)/jitd" completions bash)
	$(call generate,$(SHAREDIR)/zsh/site-functions/_jitd,"$(BUILT)/jitd" completions zsh)
	$(call generate,$(SHAREDIR)/fish/vendor_completions.d/jitd.fish,"$(BUILT)/jitd" completions fish)
	install -D -m 644 -t "$(DESTDIR)$(SHAREDIR)/jitd" systemd/jitd.toml dashboards/alerts.yml dashboards/*.json
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" docs/*.md docs/*.svg LICENSE-*
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/fiber_vm" agent/capi/examples/fiber_vm/*
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" systemd/jitd.socket
	$(call generate,$(UNITDIR)/jitd.service,$(FILL_IN) systemd/jitd.service.in)
	install -D -m 644 systemd/jitd.sysusers "$(DESTDIR)$(PREFIX)/lib/sysusers.d/jitd.conf"
	config="$(DESTDIR)$(SYSCONFDIR)/jitd/jitd.toml"; \
		test -e "$$config" || test -L "$$config" || install -D -m 644 systemd/jitd.toml "$$config"

# The Debian package, in TARGET/dist.
deb: build
	bash packaging/debian/build.sh "$(BUILT)" "$(VERSION)" "$(TARGET)/dist"

# That, a tarball and the wheels, all for an older glibc, and the wheels' source.
dist:
	bash packaging/dist.sh "$(TARGET)" "$(VERSION)"

# Installs what `dist` has built, outside the checkout, and runs it. Usage: make dist-test [ARGS='tarball wheels']
dist-test:
	bash packaging/test.sh "$(TARGET)" $(ARGS)

# With the tests, the libraries get the features that those ask for, and so are built only once.
test-build:
	$(CARGO) build --workspace --locked --lib --bins --tests
	$(MAKE) $(TARGET)/debug/liblua5.4.so.0 $(TARGET)/debug/include/lua.h $(TARGET)/debug/linked/libjitd.a ARCHIVE=$(TARGET)/debug/libjitd.a

# The tests that need outside tools are marked `ignore`, so that `cargo test` needs none.
test: test-build
	$(CARGO) test --workspace --locked --no-fail-fast
	bash scripts/with_tools.sh "$(TARGET)/test-tools" \
		$(CARGO) test --workspace --locked --no-fail-fast \
		--test example --test jit --test operations --test public_api --test service --test survival --test tools -- --ignored --skip python::
	$(MAKE) test-python

# The compiler, the agent and the protocol, which need no outside tool, and what Lua means.
test-quick:
	$(CARGO) test --workspace --locked --lib --test units --test ir --test compiled --test c --test decoder --test profiles
	$(CARGO) test --workspace --locked --test jit semantics::control

test-python: test-build
	CARGO="$(CARGO)" bash scripts/test_python.sh "$(TARGET)"

# Some of the wheel's tests, on one CPython and without those that need the daemon. Usage: make pytest ARGS='-k NAME'
pytest:
	CARGO="$(CARGO)" bash scripts/test_python.sh "$(TARGET)" --quick $(ARGS)

# Usage: $(call option,NAME,VALUE). It gives nothing if there is no value.
option = $(if $2,--$1 $2)

# Other projects' tests, with and without the JIT. CONTRIBUTING.md explains the variables.
python-suites:
	bash scripts/python_suites.sh "$(TARGET)" $(call option,python,$(JITD_TEST_PYTHON)) $(call option,suites,$(SUITES)) \
		$(call option,modes,$(MODES)) $(call option,files,$(FILES)) $(ARGS)

# Writes the dashboards' JSON from dashboards/boards.py.
dashboards:
	bash -ec 'source scripts/python_tools.sh "$(TARGET)"; "$$(python_tools "$$(find_python 3.14)")/python" -B dashboards/build.py'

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
