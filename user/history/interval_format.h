/*
 * An interval's file is a series of gzip members, so zcat gives all its stacks. The first ones hold
 * no data, and carry the index and the samples' seconds in their headers. Each later one holds the
 * stacks of one cgroup. With the index inside, one rename makes a whole interval appear.
 * docs/history-format.md has the rest.
 */
#pragma once

#define INTERVAL_FORMAT_VERSION 1
#define INTERVAL_MAGIC "stackfold-history "
#define MAX_INDEX_BYTES (64 << 20)

/* gzip's header with FEXTRA. Then come XLEN, the subfield's ID "SF", its length and its bytes. */
#define CARRIER_HEADER "\x1f\x8b\x08\x04\0\0\0\0\0\x03"
#define CARRIER_HEADER_BYTES 10
#define CARRIER_ID "SF"
#define CARRIER_MAX_BYTES 65000
/* An empty deflate stream, its CRC and its length. */
#define CARRIER_TRAILER "\x03\0\0\0\0\0\0\0\0\0"
#define CARRIER_TRAILER_BYTES 10
#define CARRIER_OVERHEAD (CARRIER_HEADER_BYTES + 6 + CARRIER_TRAILER_BYTES)

#define GZIP_WINDOW_BITS (15 + 16)
