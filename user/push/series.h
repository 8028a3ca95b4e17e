/* The labels under which a cgroup's profiles are pushed. OTLP calls them resource attributes. */
#pragma once

#include "format/otlp.h"
#include "history/interval_reader.h"
#include "push/settings.h"

struct series {
	enum protocol protocol;
	VEC(struct otlp_attribute) labels;
};

struct series series_new(const struct push_settings *settings, const struct interval *interval,
			 const struct owner *owner);
void series_free(struct series *series);

const char *series_service(const struct series *series);

/* The same in every process. */
uint64_t series_hash(const struct series *series);
