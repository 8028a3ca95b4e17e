/* Work that must go on while the sampler waits for names, such as answering a user's keys. */
#pragma once

#include <stdint.h>

/* A zeroed one is none. */
struct bystander {
	void *self;
	uint64_t (*run)(
		void *self);  /* returns when it is next due; must not cut or run the sampler */
	int fd;		      /* readable when run() has work */
	uint64_t patience_ns; /* how long a cut may wait for files that are being loaded */
};
