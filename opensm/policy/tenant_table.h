/*
 * Tenants: the partitions that commands have made. Unlike a policy the table is changed in place,
 * so that a change costs what it touches. Only the loop uses it, and opensm/tenants writes it.
 */
#pragma once

#include "policy/rules.h"

struct tenant_settings {
	char *name; /* NULL: there is no such tenant, whatever members are left */
	bool ipoib;
	bool index0;	   /* for members that are added without saying */
	uint8_t mtu, rate; /* codes, for the broadcast group */
	uint8_t sl;
};

struct tenant {
	uint16_t pkey; /* without the membership bit */
	struct tenant_settings settings;
	GTree *members; /* private */
};

struct tenant_member {
	uint64_t guid;
	uint16_t pkey;
	uint8_t membership; /* enum membership */
	bool index0;
	bool withheld;	  /* it gets no key: another master may have removed it */
	bool undelivered; /* it was away when it was added, and has yet to get its key */
};

struct tenant_table *tenant_table_new(void);
void tenant_table_free(struct tenant_table *table);
/* Copies the settings. */
void tenant_table_define(struct tenant_table *table, uint16_t pkey,
			 const struct tenant_settings *settings);
/* Copies the member, or removes it if it has MEMBER_NONE. */
void tenant_table_set_member(struct tenant_table *table, const struct tenant_member *member);

/* What these return lasts until the table changes. A NULL table is empty. */

const struct tenant *tenant_find(const struct tenant_table *table, uint16_t pkey);
/* Whatever the letter case. */
const struct tenant *tenant_named(const struct tenant_table *table, const char *name);
/* The one with the next higher P_Key. */
const struct tenant *tenant_next(const struct tenant_table *table, uint16_t pkey);
const struct tenant_member *tenant_member(const struct tenant_table *table, uint16_t pkey,
					  uint64_t guid);
/* The member with the next higher GUID. */
const struct tenant_member *tenant_next_member(const struct tenant_table *table, uint16_t pkey,
					       uint64_t guid);
/* A port's membership of the tenant with the next higher P_Key. */
const struct tenant_member *tenant_next_membership(const struct tenant_table *table, uint64_t guid,
						   uint16_t pkey);

#define for_each_tenant(each, table)                                  \
	for (const struct tenant *each = tenant_next(table, 0); each; \
	     each = tenant_next(table, each->pkey))
#define for_each_tenant_member(each, table, of_pkey)                                         \
	for (const struct tenant_member *each = tenant_next_member(table, of_pkey, 0); each; \
	     each = tenant_next_member(table, each->pkey, each->guid))
#define for_each_membership(each, table, of_guid)                                                \
	for (const struct tenant_member *each = tenant_next_membership(table, of_guid, 0); each; \
	     each = tenant_next_membership(table, each->guid, each->pkey))

/* NULL too if the policy has a partition with that P_Key, which then stands in its place. */
const struct tenant *tenant_in_force(const struct policy *policy, const struct tenant_table *table,
				     uint16_t pkey);
/* What a member gets from it under a policy. `member` may be NULL. */
enum membership tenant_grant(const struct policy *policy, const struct tenant_table *table,
			     const struct tenant_member *member);
/* Its broadcast group, if it has IPoIB. */
struct policy_group tenant_group(const struct policy *policy, const struct tenant *tenant);
/* A new partition that says the same, as far as a file can; partition_free() frees it. */
struct partition *tenant_as_partition(const struct policy *policy, const struct tenant_table *table,
				      const struct tenant *tenant);
