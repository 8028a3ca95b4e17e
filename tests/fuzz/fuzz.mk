# `make fuzz-elf` runs one target; `make -j5 fuzz` runs all at once. A corpus grows from run to
# run, in build/fuzz/corpus. To repeat a finding, give its file to the target's program.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS = elf go dwarf code text workload folded pprof history push walk v8 jit_dump
FUZZ_TARGETS += assembly dotnet dotnet_other_machine php hotspot ruby perl perf_script tracers pack

FUZZ_FLAGS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g
FUZZ_PROGRAMS = $(patsubst tests/fuzz/%.c,build/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
# The linker takes from this archive what a program calls.
FUZZ_PRODUCT = $(patsubst %.c,build/fuzz/%.o, \
	$(call in_folders,base profile workload elf unwind symbols runtime format) \
	$(patsubst %,user/%.c,history/frame_files history/interval_reader history/interval_stacks history/interval_cut history/seconds http/header_list http/redirect http/reply http/url naming/interleave) \
	$(patsubst %,user/push/%.c,bookmark protocol service_name verdict) \
	$(patsubst %,user/render/%.c,text_page text_report text_total text_tree flame_caption flame_style flame_tree) \
	$(patsubst %,user/render/%.c,html html_details html_times speedscope web))
FUZZ_PRODUCT += build/fuzz/tests/unit/made_up_process.o build/fuzz/tests/unit/made_up_v8.o
FUZZ_PRODUCT += $(patsubst %.c,build/fuzz/%.o,$(wildcard user/history/pack/*.c) user/history/catalog.c)
FUZZ_PRODUCT += build/fuzz/tests/unit/made_up_php.o
FUZZ_PRODUCT += build/fuzz/tests/unit/made_up_hotspot.o
FUZZ_PRODUCT += build/fuzz/user/code/compressed_table.o build/fuzz/user/code/table_patch.o
FUZZ_TARGETS += top
FUZZ_PRODUCT += $(patsubst %.c,build/fuzz/%.o,$(call in_folders,top))
FUZZ_TARGETS += perf_data
FUZZ_PRODUCT += $(patsubst %.c,build/fuzz/%.o,$(call in_folders,perf_data) \
	$(patsubst %,user/backend/perf/%.c,copy_walk copy_walk_other_machine space tasks) \
	$(patsubst %,user/naming/%.c,aggregator raw_samples wait_names) \
	$(patsubst %,user/%.c,code/code_file kernel/event targets/owner workers/trouble code/file_life))
FUZZ_OBJECTS = $(FUZZ_PRODUCT) $(patsubst %.c,build/fuzz/%.o,$(wildcard tests/fuzz/*.c))

.PHONY: fuzz test-fuzz fuzz-programs $(FUZZ_TARGETS:%=fuzz-%)

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## Fuzz every parser, for FUZZ_SECONDS (600) a target

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: fuzz-programs
	$(Q)tests/fuzz/run build/fuzz $* corpus -max_total_time=$(FUZZ_SECONDS)

test-fuzz: fuzz-programs ## Fuzz every parser for a few seconds, from the seeds alone
	$(Q)rm -rf build/fuzz/short
	$(Q)for target in $(FUZZ_TARGETS); do \
		tests/fuzz/run build/fuzz $$target short -max_total_time=5 -seed=1 || exit; done

fuzz-programs:
	$(Q)$(MAKE) -s $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS)) $(FUZZ_PROGRAMS) build/fuzz/seeds/done

build/fuzz/seeds/done: tests/fuzz/make_seeds tests/perf_data/made_up.py $(wildcard tests/fuzz/seeds/*)
	$(call say,SEEDS,$(@D))
	$(Q)rm -rf $(@D)
	$(Q)CC='$(CC)' CLANG='$(CLANG)' $< $(@D)
	$(Q)touch $@

$(FUZZ_PROGRAMS): build/fuzz/%: build/fuzz/tests/fuzz/%.o build/fuzz/tests/fuzz/fuzz.o \
		build/fuzz/product.a
	$(call say,LINK,$@)
	$(Q)$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

build/fuzz/product.a: $(FUZZ_PRODUCT) $(MESSAGES)
	$(archive)

$(FUZZ_OBJECTS): build/fuzz/%.o: %.c | $(MESSAGES:.o=.h)
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CLANG) $(USER_FLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

-include $(FUZZ_OBJECTS:.o=.d)
