/* SMInfo in host order, with what ibsmd adds in the bytes that the standard leaves free. */
#pragma once

#include "ib/smp.h"

enum { SM_PRIORITY_MAX = 15 };

enum sm_flags {
	SM_PAUSED = 1 << 0,   /* a master, shown as discovering while it checks or hands over */
	SM_HAS_COPY = 1 << 1, /* holds a running master's ledger, its policy included */
	SM_CONFIG_DIFFERS = 1 << 2,
	SM_CHOSEN = 1 << 3,		/* a HANDOVER that the administrator asked for */
	SM_HAS_ROUTES = 1 << 4,		/* its SA could answer at once */
	SM_READS_POLICY_PARTS = 1 << 5, /* unlike 0.2.0 */
	SM_HAS_SECRET = 1 << 7,		/* that from which the ports' M_Keys are derived */
};

struct sm_info {
	uint64_t guid, key;
	uint32_t activity;
	uint8_t priority;
	enum sm_state state;

	bool is_ibsmd; /* of our protocol version; otherwise the rest is zero */
	uint8_t flags;
	uint16_t lid;
	uint32_t instance; /* changes when it restarts */
	uint64_t ticket;   /* standby to master: what replication MADs must bear */
	uint64_t stream;   /* master to standby: this stream holds all that was acknowledged */
	uint64_t revision; /* 1 + sm->tenant_revision; 0 from version 0.2.0 */
};

/* Requests and replies are marked apart, since another vendor's manager may echo our bytes. */
enum sm_info_use { SM_INFO_REQUEST = 1, SM_INFO_REPLY };

/* `data` has SMP_DATA_SIZE bytes. */
void sm_info_write(const struct sm_info *info, enum sm_info_use use, uint8_t *data);
struct sm_info sm_info_read(const uint8_t *data, enum sm_info_use use);

/*
 * Above 0 if `a` has seen more changes of tenants. That goes before rank: hosts can be asked to
 * register again, but nobody repeats such a change.
 */
static inline int sm_compare_revisions(const struct sm_info *a, const struct sm_info *b)
{
	return a->revision && b->revision ?
		       (a->revision > b->revision) - (a->revision < b->revision) :
		       0;
}

/* The standard's order: the higher priority, then the lower GUID. */
static inline bool sm_outranks(const struct sm_info *a, const struct sm_info *b)
{
	return a->priority != b->priority ? a->priority > b->priority : a->guid < b->guid;
}
