/* Having the rules of a partial table derived, as walks come to them: see unwind/code_parts.h. */
#pragma once

#include "code/file_map.h"

struct derived_parts {
	struct file_map *map;
	struct load_queue loaders;
	u64_vec askers; /* the code IDs of the files that have parts to ask for */
};

void derived_parts_free(struct derived_parts *parts);

/* Where a file with a partial table can be opened. Does nothing for any other. */
void derived_parts_locate(struct code_file *file, const struct location *location);

/* For underived code. Returns whether its rule is worth waiting for. */
bool derived_parts_want(struct derived_parts *parts, struct code_file *file, uint64_t file_off);

/* Asks for what is wanted, with one request for each file at a time. */
void derived_parts_run(struct derived_parts *parts);

/* For requests of the task LOAD_PARTS, as struct loader_client says. */
bool derived_parts_prepare(struct code_file *file, struct load_request *request);
void derived_parts_on_reply(struct derived_parts *parts, struct code_file *file,
			    const struct load_request *request, const struct load_reply *reply,
			    int fd);
