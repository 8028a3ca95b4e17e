# Tests and benchmarks. The top Makefile includes this.

# A distribution may name a public server there, which the agent, perf and binutils would all ask.
unexport DEBUGINFOD_URLS

PYTEST = $(PYTHON) -B -m pytest -q

define archive
$(call say,AR,$@)
$(Q)rm -f $@ && $(AR) rcsT $@ $^
endef

-include tests/unit/unit.mk tests/fuzz/fuzz.mk tests/sweep/sweep.mk tests/bench/history.mk

.PHONY: test test-e2e test-rest test-guest test-guest-shared test-guest-rest test-full bench soak
.PHONY: soak-churn soak-faults

# Every other folder with tests is a suite.
OTHER_SUITES = $(filter-out tests/e2e tests/guest,$(sort $(patsubst %/,%,$(dir $(wildcard tests/*/test_*.py)))))
# All but the last two share one boot of each kernel. Those make the two lanes equally long.
SHARED_GUEST = $(patsubst %,tests/guest/test_%.py,late_code races samplers settings stacks targets \
	whole_host history stat_layouts)

# Most tests keep one core busy, so two lanes run side by side. These make them equally long.
BESIDE_E2E = tests/containers tests/debuginfod tests/fleet tests/install tests/perf_data
test: all ## Run the unit and end-to-end tests (as root)
	$(Q)$(MAKE) -s -j2 --output-sync test-e2e test-rest

test-e2e:
	$(Q)$(PYTEST) -m "not full" tests/e2e $(BESIDE_E2E)

test-rest: test-unit build/tests/inspect
	$(Q)$(PYTEST) -m "not full" $(filter-out $(BESIDE_E2E),$(OTHER_SUITES))

test-guest: all ## Run captures on Linux 5.10, 6.1, 6.12 and Debian's newest in QEMU
	$(Q)$(MAKE) -s -j2 --output-sync test-guest-shared test-guest-rest

test-guest-shared:
	$(Q)$(PYTEST) -m "not full" $(SHARED_GUEST)

test-guest-rest:
	$(Q)$(PYTEST) -m "not full" tests/guest $(SHARED_GUEST:%=--ignore %)

# Each part is meant to take under 30 minutes on two cores. `host` and `kernels` take whatever no
# other part names, so a new slow test is never left out.
guest_files = $(patsubst %,tests/guest/test_%.py,$1)
FULL_host = tests/e2e $(filter-out $(OWN_PARTS_TESTS) tests/sweep,$(OTHER_SUITES))
# A suite's suite.mk may add names to OWN_PARTS, each with pytest's arguments in FULL_name.
OWN_PARTS = fleet python
FULL_fleet = tests/fleet
FULL_python = tests/python
-include $(wildcard tests/*/suite.mk)
OWN_PARTS_TESTS = $(foreach part,$(OWN_PARTS),$(FULL_$(part)))
FULL_sweep-rules = tests/sweep -k "not names and not stripped and not symbols"
FULL_sweep-names = tests/sweep -k names
FULL_sweep-code = tests/sweep -k "not names and (stripped or symbols)"
FULL_arm64 = $(call guest_files,arm64) -k "not 16k"
FULL_arm64-pages = $(call guest_files,arm64) -k 16k
FULL_layouts = $(call guest_files,cgroup_layouts)
FULL_stat = $(call guest_files,stat_layouts stat_pmu)
FULL_package = $(call guest_files,package dist)
FULL_runtimes = $(call guest_files,runtimes)
NAMED_GUEST = $(filter tests/guest/%,$(foreach part,arm64 layouts stat package runtimes $(OWN_PARTS),$(FULL_$(part))))
FULL_kernels = tests/guest $(NAMED_GUEST:%=--ignore %)
FULL_PARTS = $(addprefix test-full-,host $(OWN_PARTS) sweep-rules sweep-names sweep-code kernels \
	layouts stat arm64 arm64-pages package runtimes)

.PHONY: test-full-perf $(FULL_PARTS)

test-full: ## Run those, then each slow part in turn (as root); see docs/development.md
	$(Q)$(MAKE) -k -j1 test test-guest test-full-perf $(FULL_PARTS)

test-full-perf: all
	$(Q)SAMPLER=perf $(PYTEST) -m "not full" tests/e2e tests/containers

$(FULL_PARTS): test-full-%: all build/tests/inspect
	$(Q)$(PYTEST) -m full $(FULL_$*)

BENCHES = compare binaries cgroups flame growth history interpreter waiting live perf_reading

bench: all ## Measure beside other profilers and tools (as root); takes PEERS, BENCHES and COMPARE
	$(Q)$(MAKE) -s -j$(JOBS) build/tests/inspect $(HISTORY_TOOLS)
	$(Q)status=0; $(foreach bench,$(BENCHES),$(PYTHON) -B tests/bench/$(bench).py \
		$(if $(filter compare,$(bench)),$(COMPARE)) || status=1;) exit $$status

soak: ## Run the daemon among cgroups and binaries that come and go, then among faults (as root)
	$(Q)$(MAKE) -k -j1 soak-churn soak-faults

soak-faults: all
	$(Q)$(PYTHON) -B tests/soak/faults.py

soak-churn: all
	$(Q)$(PYTHON) -B tests/soak/run.py
