# `make help` lists the targets. Everything is written under build/.

# `make setup test` must install before it builds, even under -j.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

MAKEFLAGS += --no-builtin-rules

CLANG ?= clang
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

# On another kind of machine, ARCH=arm64 builds build/arm64/agent against Debian's libraries.
TRIPLE_amd64 = x86_64-linux-gnu
TRIPLE_arm64 = aarch64-linux-gnu
TRIPLE = $(TRIPLE_$(ARCH))
ifneq ($(filter-out $(shell uname -m)-%,$(TRIPLE)),)
OUT = build/$(ARCH)
ifndef SYSROOT
export SYSROOT := $(shell cd tests && $(PYTHON) -B -m lib.sysroot $(ARCH))
endif
CC = $(CLANG) --target=$(TRIPLE) --sysroot=$(or $(SYSROOT),$(error no sysroot: set SYSROOT))
LINKER = -fuse-ld=lld -Wl,--pack-dyn-relocs=relr
BPF_HEADERS = --sysroot=$(SYSROOT) -idirafter $(SYSROOT)/usr/include/$(TRIPLE)
else ifeq ($(origin ARCH)$(TRIPLE),command line)
$(error ARCH must be amd64 or arm64)
else
OUT = build
# Every process applies some 20,000 relocations, most of them OpenSSL's. Packed, they take 7 KB.
LINKER = -Wl,-z,pack-relative-relocs
ifeq ($(origin CC),default)
CC = $(CROSS_COMPILE)gcc
endif
BPF_HEADERS = -idirafter /usr/include/$(shell $(CC) -print-multiarch)
endif
# The BPF half is compiled for no CPU, and must be told on which it will run.
BPF_ARCH = $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),-DUNWIND_ARM64=1)

JOBS ?= $(shell nproc)
# On Ubuntu, the bpftool on the PATH is a wrapper that wants the running kernel's package.
BPFTOOL ?= $(shell for tool in bpftool /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool; do \
	$$tool version >/dev/null 2>&1 && echo $$tool && break; done)

Q = $(if $(V),,@)
say = $(if $(V),,@printf '  %-8s%s\n' $1 $2)

WARNINGS = -Wall -Wextra -Werror -Wno-unused-parameter -Wshadow -Wmissing-prototypes \
	-Wno-missing-field-initializers
USER_FLAGS = -std=gnu11 -fsigned-char -D_GNU_SOURCE -Iuser -Iinclude -isystem $(OUT) $(WARNINGS)
HARDENING = -fstack-protector-strong -fPIE -ffunction-sections -fdata-sections
# Version 2 of the instruction set is what the verifier of Linux 5.10 follows best.
BPF_FLAGS = -target bpf -mcpu=v2 -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter \
	-Iinclude -Ivmlinux -fdebug-compilation-dir=. $(BPF_HEADERS) $(BPF_ARCH)
LIBS = -lbpf -levent_extra -levent_core -ldw -lelf -liberty -ljansson -lprotobuf-c \
	-lpcre2-8 -lseccomp -lssl -lcrypto -llzma -lzstd -lbz2 -lz -lm
# See user/server/no_name_service.c.
WRAPS = -Wl,--wrap=dlopen

SOURCES = $(wildcard user/*.c user/*/*.c user/*/*/*.c)
in_folders = $(filter $(foreach folder,$1,user/$(folder)/%),$(SOURCES))
MESSAGES = $(OUT)/pprof.pb-c.o $(OUT)/push.pb-c.o $(OUT)/otlp.pb-c.o
OBJECTS = $(SOURCES:%.c=$(OUT)/%.o) $(MESSAGES)
# The programs are built basic and full (include/runtimes.h), and each of those with and without
# direct reads (bpf/kernel_memory.h).
BASIC_BPF = $(OUT)/sampler.bpf.o $(OUT)/sampler_direct.bpf.o
FULL_BPF = $(OUT)/sampler_full.bpf.o $(OUT)/sampler_full_direct.bpf.o
BPF_OBJECTS = $(BASIC_BPF) $(FULL_BPF) $(OUT)/visit.bpf.o

.DEFAULT_GOAL = all
.DELETE_ON_ERROR:
.PHONY: all setup run clean help

all: ## Build build/agent, or with ARCH=arm64 cross-build build/arm64/agent
	$(Q)$(MAKE) -s $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS)) $(OUT)/agent

# Packages get one without DWARF. It keeps its symbols, by which `agent doctor` checks names.
$(OUT)/package/agent: LINKER += -Wl,--strip-debug
$(OUT)/agent $(OUT)/package/agent: $(OBJECTS)
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(LINKER) -static-pie -Wl,--gc-sections $(WRAPS) \
		-o $@ $(filter %.o,$^) $(LIBS)

$(OUT)/%.o: %.c
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(OUT)/user/main.o: $(OUT)/stamp.h
$(OUT)/user/backend/bpf/program.o: $(BASIC_BPF:.bpf.o=.skel.h)
$(OUT)/user/backend/bpf/full_build.o: $(FULL_BPF:.bpf.o=.skel.h)
$(OUT)/user/backend/bpf/visit_program.o: $(OUT)/sampler.skel.h $(OUT)/visit.skel.h

# The assembler embeds the pages, and -MMD does not see that.
$(patsubst %.c,$(OUT)/%.o,$(shell grep -l WEB_FILE $(SOURCES))): $(shell find user/web -type f)

$(OBJECTS): | $(MESSAGES:.o=.h)

$(OUT)/%.pb-c.c $(OUT)/%.pb-c.h: user/format/%.proto
	$(call say,PROTO,$<)
	$(Q)mkdir -p $(@D)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(MESSAGES): %.o: %.c
	$(call say,CC,$<)
	$(Q)$(CC) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BASIC_BPF): BPF_FLAGS += -DBASIC_BUILD=1
$(filter %_direct.bpf.o,$(BPF_OBJECTS)): BPF_FLAGS += -DDIRECT_READS=1
# Most starts wait for this one, and the verifier's time goes by its size. Linux 5.10 never gets it.
$(OUT)/sampler_direct.bpf.o: BPF_FLAGS += -mcpu=v3 -fno-unroll-loops
$(OUT)/visit.bpf.o: bpf/visit.bpf.c
$(BASIC_BPF) $(FULL_BPF): bpf/sampler.bpf.c
$(BPF_OBJECTS):
	$(call say,BPF,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $(filter %.bpf.c,$^)

# Linking drops the DWARF, and keeps the BTF.
$(OUT)/%.skel.h: $(OUT)/%.bpf.o
	$(call say,SKEL,$@)
	$(Q)test -n "$(BPFTOOL)" || { echo "no working bpftool: run 'sudo make setup'" >&2; exit 1; }
	$(Q)$(BPFTOOL) gen object $(OUT)/$*.linked.o $<
	$(Q)$(BPFTOOL) gen skeleton $(OUT)/$*.linked.o name $*_bpf >$@

setup: ## Install the packages that building and testing need (as root)
	$(Q).ci/install-packages $(if $(filter-out setup all run install deb image,$(MAKECMDGOALS))$(filter 1,$(words $(MAKECMDGOALS))),--with-tests)

run: all ## Profile a small workload, and draw its flame graph (as root)
	$(Q)tests/demo

clean: ## Remove build/
	$(Q)rm -rf build

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/  \1\t\2/p' $(MAKEFILE_LIST) | expand -t 16

include packaging/packaging.mk
-include tests/tests.mk tests/lint.mk
-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)
