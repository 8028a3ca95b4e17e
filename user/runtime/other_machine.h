/*
 * The walkers are compiled for one machine, but a recording may come from the other. A file that
 * begins with this compiles them once more for that, under other names.
 */
#pragma once

#ifdef __aarch64__
#define UNWIND_ARM64 0
#else
#define UNWIND_ARM64 1
#endif

#define copy_walk copy_walk_other_machine
#define stack_walk stack_walk_other_machine
#define stack_walk_interpreters stack_walk_other_machine_interpreters
#define stack_walk_with_runtimes stack_walk_other_machine_with_runtimes
#define walk_cache_new walk_cache_new_for_other_machine
