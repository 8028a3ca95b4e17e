/*
 * Makes a pack from loose intervals, in steps of some milliseconds. It takes one cgroup at a time
 * through all the files, so that it never holds more than one's stacks.
 */
#pragma once

#include "history/catalog.h"

struct packer;

/*
 * The stamps' numbers rise. It takes about max_bytes of memory at most, or for one interval
 * what that needs.
 */
struct packer *packer_new(const stamp_vec *stamps, size_t max_bytes);
void packer_free(struct packer *packer);
DEFINE_CLEANUP(struct packer *, packer_free)

/*
 * 1 while there is more to do, and 0 once *bytes has the pack. -E2BIG if there are too many
 * intervals for its memory or the format. Any other failure is about packer_culprit().
 */
int packer_step(struct packer *packer, int directory_fd, byte_vec *bytes);

/* The interval that was read last. */
const struct interval_stamp *packer_culprit(const struct packer *packer);

/* What the pack is to be called. */
struct history_file packer_file(const struct packer *packer);
