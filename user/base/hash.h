/* Hashes for tables and IDs. They are no cryptography. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Keyed at random in each process, so a target cannot aim its names at one bucket. */
uint64_t hash_bytes(const void *data, size_t size);

/* The same in every process that has the key. */
uint64_t hash_with_key(uint64_t key, const void *data, size_t size);

uint64_t hash_random(void);
