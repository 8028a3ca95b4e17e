# Linters and formatters. clang-tidy is slow, so it looks again only at what has changed.

files = $(shell find $1 -type f \( $(foreach ending,$2,-name '*.$(ending)' -o) -false \) | sort)
C_FILES = $(call files,bpf include user vmlinux tests,c h cc)
SHELL_FILES = $(shell grep -rlE '^.!/bin/(ba)?sh' .ci packaging tests --exclude='*.py' --exclude='*.mk') \
	packaging/completion/agent.bash
TYPED_PYTHON = lib bench compat containers debuginfod dotnet fleet guest history hotspot install pages perf_data perl php \
	top/tmux.py \
	ruby soak sweep node/builds.py wall/turns.py python/interpreters.py

TIDIED = $(patsubst %,build/tidy/%.ok,$(call files,bpf user tests,c cc))
# How far the analyzer explores one function. Its own default, 225000, takes three times as long.
ANALYZER_NODES ?= 75000
ANALYZER = -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
TIDY_FLAGS = $(USER_FLAGS) -Itests
build/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
build/tidy/tests/workloads/% build/tidy/tests/guest/%: TIDY_FLAGS = -D_GNU_SOURCE -Itests/workloads
build/tidy/tests/python/%: TIDY_FLAGS = -Iuser -Iinclude -Itests/workloads \
	-isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
build/tidy/tests/hotspot/%: TIDY_FLAGS = -Itests/workloads \
	$(addprefix -isystem /usr/lib/jvm/default-java/,include include/linux)
build/tidy/tests/perl/%: TIDY_FLAGS = -D_GNU_SOURCE -Iuser -Iinclude -Itests/workloads \
	-isystem $(shell /usr/bin/perl -MConfig -e 'print $$Config{archlibexp}')/CORE
build/tidy/tests/ruby/%: TIDY_FLAGS = -D_GNU_SOURCE -Iuser -Iinclude -Itests/workloads \
	$(addprefix -isystem ,$(shell /usr/bin/ruby -e 'puts RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir")'))

.PHONY: lint lint-c lint-rest format

lint: ## Check the format and lint all code
	$(Q)$(MAKE) -s -k -j$(JOBS) --output-sync lint-rest lint-c

lint-c: $(TIDIED)

build/tidy/%.ok: % .clang-tidy | $(BPF_OBJECTS:.bpf.o=.skel.h) $(MESSAGES:.o=.h) build/stamp.h
	$(Q)mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) $(ANALYZER) >$@.log 2>&1 || { cat $@.log; false; }
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	$(Q)touch $@

lint-rest: $(OBJECTS)
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)tests/check-layers $(OBJECTS)
	$(Q)shellcheck $(SHELL_FILES)
	$(Q)$(PYTHON) -m black -q --check --diff -l 100 tests
	$(Q)$(PYTHON) -m flake8 --config tests/setup.cfg tests
	$(Q)cd tests && $(PYTHON) -m mypy --strict --cache-dir ../build/tests/mypy --no-error-summary \
		--exclude '(test_.*|conftest)\.py' $(TYPED_PYTHON)
	$(Q)tsc -p user/web
	$(Q)NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 user/web
	$(Q)gofmt -d $(call files,tests,go) >build/gofmt.log && ! grep . build/gofmt.log
	$(Q)rustfmt --check --edition 2021 $(call files,tests,rs)

format: ## Format all code
	$(Q)clang-format -i $(C_FILES)
	$(Q)$(PYTHON) -m black -q -l 100 tests

-include $(wildcard $(TIDIED:=.d))
