/*
 * Finding the file that an earlier recording had mapped, perhaps on another machine. With a build
 * ID, any copy serves. Without one, only the very inode does, if it has not changed since.
 */
#pragma once

#include <errno.h>

#include "workers/locate.h"

#define RECORDED_VDSO "[vdso]"
#define ERROR_NOT_AS_RECORDED (-ENOKEY)

typedef VEC(char *) place_vec;

/* The paths to try, in order. `directories` ends in NULL. */
place_vec recorded_file_places(const struct location *location, char *const *directories);
void recorded_file_free_places(place_vec *places);

/*
 * Returns a descriptor of what lies at one of those paths, or a negative errno. Whether it has the
 * build ID is left to the parser.
 */
int recorded_file_open(const struct location *location, const char *path, struct stat *ret_status);

/* Whether it is the inode that a mapping's record gives. The generation is 0 if it is unknown. */
bool recorded_is_inode(int fd, uint32_t device, uint64_t inode, uint32_t generation);

/* When the file's bytes may last have changed, by the wall clock. */
uint64_t recorded_change_ns(const struct stat *status);

/* In hexadecimal. perf keeps 20 bytes of an ID, and once padded a shorter one with zeros. */
bool recorded_build_id_matches(const char *recorded, const char *found);
