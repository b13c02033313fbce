/* The partitions and QoS rules inside a policy, and how a parser builds one. */
#pragma once

#include "ib/sa.h"
#include "policy/policy.h"

enum membership { MEMBER_NONE, MEMBER_LIMITED, MEMBER_FULL, MEMBER_BOTH };

/* Whom an entry of a member list stands for. The node types keep their numbers. */
enum port_selector {
	SELECT_GUID,
	SELECT_ADAPTERS,
	SELECT_SWITCHES,
	SELECT_ROUTERS,
	SELECT_ALL,
	SELECT_SELF,
	SELECT_VIRTUAL,
	SELECT_RANGE, /* of GUIDs */
	SELECTOR_COUNT,
};

#define for_each_keyword(selector) \
	for (unsigned selector = SELECT_GUID + 1; selector < SELECT_RANGE; selector++)

struct partition_member {
	uint64_t guid; /* 0 for a keyword; the first of a range */
	uint8_t selector;
	uint8_t membership;
	uint64_t last_guid; /* 0 unless SELECT_RANGE */
};

struct partition {
	char *name;
	uint16_t pkey; /* without the membership bit */
	uint8_t sl;    /* of its paths, where no QoS rule says otherwise */
	bool goes_first;
	GArray *members; /* of struct partition_member; the last entry that fits a port decides */
	GArray *groups;	 /* of struct policy_group */
};

struct range {
	uint64_t first, last;
};

/* Virtual ports with these GUIDs may be on the physical ports with those. */
struct guid_binding {
	struct range guids, hosts;
};

/* The ports that any of these describes. */
struct port_selection {
	unsigned selectors; /* a bit for each keyword of enum port_selector */
	GArray *guids;	    /* of struct range */
	GArray *pkeys;	    /* of struct range: the members of these partitions */
	GPtrArray *names;   /* "node name/P1" */
};

enum rule_side { SIDE_SOURCE, SIDE_DESTINATION, SIDE_EITHER, SIDE_COUNT };
enum rule_list { LIST_SERVICE_IDS, LIST_QOS_CLASSES, LIST_PKEYS, LIST_ALLOWED_PKEYS, LIST_COUNT };

struct qos_rule {
	/* All that are not NULL must match, but LIST_ALLOWED_PKEYS, which limits the path. */
	struct port_selection *ports[SIDE_COUNT];
	GArray *lists[LIST_COUNT]; /* of struct range */

	unsigned sl, lifetime; /* or UNSET */
	unsigned mtu, rate;    /* codes, or 0 */
};

enum { IPOIB_QKEY = 0x0b1b, IPOIB_RATE = 3 };

/* All zero, with no partitions. */
struct policy *policy_new(void);
/* With the settings and QoS rules of `base`, and no partitions. */
struct policy *policy_derive(const struct policy *base);
/* Adds the default partition if it is missing, puts lists in their canonical order and indexes. */
void policy_finalise(struct policy *policy);

struct partition *partition_new(const char *name, uint16_t pkey);
void partition_free(void *data);
struct partition *policy_add_partition(struct policy *policy, const char *name, uint16_t pkey);
void partition_add_member(struct partition *partition, enum port_selector selector, uint64_t guid,
			  enum membership membership);
/* A range of one GUID is added as that GUID. */
void partition_add_range(struct partition *partition, struct range guids,
			 enum membership membership);
/* A partition's IPoIB broadcast group, with the usual settings. */
struct policy_group broadcast_group(uint16_t pkey, unsigned scope);

/* Matches every path, and sets nothing. */
struct qos_rule *qos_rule_new(void);
void qos_rule_free(void *data);
struct qos_rule *policy_add_rule(struct policy *policy);
struct port_selection *port_selection_new(void);
void port_selection_free(void *data);
/* Makes the list if it is NULL. */
void ranges_add(GArray **ranges, uint64_t first, uint64_t last);

/* These need a finalised policy. */
const struct partition *policy_partition(const struct policy *policy, uint16_t pkey);
enum membership policy_membership(const struct policy *policy, const struct partition *partition,
				  const struct policy_port *port);
/* The same by P_Key, which may be a tenant's. */
enum membership policy_grant(const struct policy *policy, const struct policy_port *port,
			     uint16_t pkey);

/* From a membership to the uint16_t keys that give it, and back. `pkey` has no membership bit. */
void append_keys(GArray *keys, uint16_t pkey, enum membership membership);
enum membership keys_membership(const uint16_t *keys, size_t count, uint16_t pkey);

/* Holding both keys reaches no further than the full one. */
static inline enum membership membership_reach(enum membership membership)
{
	return MIN(membership, MEMBER_FULL);
}

/* Whether the SL2VL table of adapters or of switch ports sends this SL to VL_DROP. */
bool policy_drops_sl(const struct policy *policy, unsigned sl);
bool selector_fits(enum port_selector selector, const struct policy_port *port);
/* As configuration files spell them. */
const char *selector_name(enum port_selector selector);
const char *membership_name(enum membership membership);
/* Appends whom the entry stands for: a GUID, a range or a keyword. */
void format_member(GString *out, const struct partition_member *member);
