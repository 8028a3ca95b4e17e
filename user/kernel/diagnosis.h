/*
 * Why something cannot be done here, and what to type to mend it. `agent doctor` and every
 * failure to start use these same words.
 */
#pragma once

#include <stdbool.h>

/* Neither text ends in a full stop, so "CAUSE; REMEDY" is one message. */
struct fault {
	char cause[256];
	char remedy[768];
};

/* Fills *fault, and has the value err. A cause never holds "; ". */
#define fault_set(err, fault, remedy_text, ...)                                        \
	({                                                                             \
		int blamed_ = (err);                                                   \
		snprintf((fault)->cause, sizeof((fault)->cause), __VA_ARGS__);         \
		snprintf((fault)->remedy, sizeof((fault)->remedy), "%s", remedy_text); \
		blamed_;                                                               \
	})

/* Each of these looks for one obstacle, and returns a negative errno if it fills *fault. */
int diagnose_stand_in(struct fault *fault);
int diagnose_kernel_version(struct fault *fault);
int diagnose_bpf_call(struct fault *fault);
int diagnose_bpf_rights(struct fault *fault);
int diagnose_bpf_features(struct fault *fault); /* calls bpf(), which a filter may kill for */
int diagnose_lockdown(struct fault *fault);
int diagnose_memlock(struct fault *fault);

/* The same for perf_event_open(). Unlike a real call, it survives a filter that kills. */
int diagnose_event_support(struct fault *fault);

/*
 * Looks for what rules BPF out before it is tried, and returns a negative errno if it fills
 * *fault. btf_path may be NULL. With is_forced, any version of the kernel is let through.
 */
int diagnose_bpf_support(const char *btf_path, bool is_forced, struct fault *fault);

/* These always fill *fault, and return err. `detail` is libbpf's complaint. */
int diagnose_bpf_failure(int err, const char *detail, struct fault *fault);
int diagnose_unknown_mappings(int err, struct fault *fault);

enum event_scope {
	SCOPE_CPU,     /* whatever runs on a CPU */
	SCOPE_PROCESS, /* one that runs already */
	SCOPE_OWN,     /* the agent, or a command that it runs */
};

/* For an errno of perf_event_open() that is not about one event. */
int diagnose_event_failure(int err, enum event_scope scope, struct fault *fault);

/* For a ring that cannot be mapped even at its smallest. */
int diagnose_ring_failure(int err, struct fault *fault);

/* For a hardware event that the machine lacks. */
void diagnose_missing_event(const char *name, struct fault *fault);

void diagnose_hidden_kernel(struct fault *fault);

/* Logs it as an error, and returns err. */
int fault_log(int err, const struct fault *fault);
