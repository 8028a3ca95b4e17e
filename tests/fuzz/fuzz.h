/* What the libFuzzer targets share. */
#pragma once

#include "unwind/code_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *condition);

/* Builds the map's table, requires it to give the map's own rules, and takes a step by each. */
void fuzz_check_table(const struct code_map *map);

void fuzz_require_same_rule(const u32_vec *table, const u32_vec *other, uint64_t file_off);
