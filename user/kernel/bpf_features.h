/* What the BPF sampler needs of a kernel. It is tried, since distributions backport it. */
#pragma once

/*
 * Names a feature that the kernel lacks, or is NULL. One that the agent has no right to try counts
 * as there. It calls bpf(), which a seccomp filter may punish: see rights_try_call().
 */
const char *bpf_missing_feature(void);
