/* Notices that subscribers have yet to read, numbered in the order in which they were posted. */
#pragma once

#include <glib.h>

#include "ib/sa.h"

enum { NOTICE_LOG_MAX = 1 << 17 };

struct log_entry {
	uint8_t notice[SA_NOTICE_SIZE];
	uint64_t number;
	uint64_t cause_guid; /* the port that it is charged to; 0 if none */
	uint64_t port_guid;  /* of the port that it is about, or else */
	uint16_t pkey;	     /* the partition of the group */
	uint16_t lid;
};

struct notice_log {
	GArray *entries;
	uint64_t end; /* the number of the next entry */
};

/* Numbers the entry. A full log drops the oldest entries of the ports that have caused most. */
void notice_log_append(struct notice_log *log, struct log_entry *entry);
/* The position of the first entry with this number or a higher one. */
unsigned notice_log_find(const struct notice_log *log, uint64_t number);

static inline struct log_entry *notice_log_at(const struct notice_log *log, unsigned position)
{
	return &g_array_index(log->entries, struct log_entry, position);
}
