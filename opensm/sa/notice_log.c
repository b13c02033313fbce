/* A bounded log of notices, in which a flood pushes out its own sender's. */
#include "sa/notice_log.h"

#include "mcast/quota.h"

enum { DROPPED_AT_ONCE = NOTICE_LOG_MAX / 4, ENTRIES_ASSURED = 256 };

static void make_room(struct notice_log *log)
{
	struct quota *causes = quota_new();
	unsigned length = log->entries->len, kept = 0;

	for (unsigned i = 0; i < length; i++)
		quota_charge(causes, notice_log_at(log, i)->cause_guid, 1);
	for (unsigned i = 0; i < length; i++) {
		const struct log_entry *entry = notice_log_at(log, i);

		if (i - kept < DROPPED_AT_ONCE &&
		    quota_held(causes, entry->cause_guid) > ENTRIES_ASSURED)
			quota_charge(causes, entry->cause_guid, -1);
		else
			*notice_log_at(log, kept++) = *entry;
	}
	quota_free(causes);
	g_array_set_size(log->entries, kept);
	/* If hundreds of ports have filled the log together, the oldest go. */
	g_array_remove_range(log->entries, 0, DROPPED_AT_ONCE - (length - kept));
}

void notice_log_append(struct notice_log *log, struct log_entry *entry)
{
	if (log->entries->len >= NOTICE_LOG_MAX)
		make_room(log);
	entry->number = log->end++;
	g_array_append_vals(log->entries, entry, 1);
}

unsigned notice_log_find(const struct notice_log *log, uint64_t number)
{
	unsigned low = 0, high = log->entries->len;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (notice_log_at(log, middle)->number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
