// SPDX-License-Identifier: MIT OR GPL-2.0
/* Adaptive routing. A switch takes the ports of a group in turn. */
#include <linux/moduleparam.h>

#include "agent.h"

/* The parameter is 0, or a sum of OFFERED and of readings of what no source settles. */
enum {
	OFFERED = 1,
	SUBGROUPS_COUNTED = 2, /* in ARInfo, rather than one less */
	GROUP_PER_BLOCK = 4,   /* even with one subgroup */
	STATIC_BY_LFT = 8,     /* rather than by the adaptive table's static port */
	FIXED_WHILE_ON = 16,   /* the tables */
};

static uint adaptive;
module_param(adaptive, uint, 0644);

/* Byte offsets in ARInfo, and their flags. */
enum { AR_CAPS = 0, AR_SUBGROUPS = 2, AR_FLAGS, AR_SIZES, AR_SLS = 8, AR_EXCLUDED = 15 };
enum { PER_SL_CAPABLE = 0x08, PER_SL_ON = 0x10, PER_TRANSPORT_CAPABLE = 0x20 };
enum { AR_ON = 0x01, RECOVERY_CAPABLE = 0x08, RECOVERY_ON = 0x10 };
enum { EXCLUDES_UD = 1, STATE_STATIC = 2 };

int access_general_info(const struct query *query)
{
	if (!adaptive || query->set || query->modifier != 4)
		return BAD_ATTRIBUTE;
	memset(query->data, 0, SMP_DATA_BYTES);
	put32(query->data, query->node->is_switch ? BIT(2) : BIT(30));
	return OK;
}

int access_ar_info(const struct query *query)
{
	u8 *info = query->node->ar_info;

	if (!adaptive)
		return BAD_ATTRIBUTE;
	if (query->set && adaptive & SUBGROUPS_COUNTED && !(query->data[AR_SUBGROUPS] & 15))
		return BAD_VALUE;
	if (query->set)
		memcpy(info, query->data, SMP_DATA_BYTES);
	info[AR_CAPS] |= PER_SL_CAPABLE | PER_TRANSPORT_CAPABLE;
	info[AR_FLAGS] |= RECOVERY_CAPABLE;
	put32(info + AR_SIZES, (get32(info + AR_SIZES) & 0xfff000) | AR_GROUPS);
	memcpy(query->data, info, SMP_DATA_BYTES);
	return OK;
}

static uint groups_per_block(const struct vnode *node)
{
	uint subgroups = (node->ar_info[AR_SUBGROUPS] & 15) + !(adaptive & SUBGROUPS_COUNTED);

	return subgroups > 1 || adaptive & GROUP_PER_BLOCK ? 1 : 2;
}

static int access_table(const struct query *query, u8 *table, uint blocks)
{
	bool fixed = adaptive & FIXED_WHILE_ON && query->node->ar_info[AR_FLAGS] & AR_ON;

	if (query->modifier >= blocks || (query->set && fixed))
		return BAD_VALUE;
	table += (size_t)SMP_DATA_BYTES * query->modifier;
	memcpy(query->set ? table : query->data, query->set ? query->data : table, SMP_DATA_BYTES);
	return OK;
}

int access_ar_groups(const struct query *query)
{
	return access_table(query, query->node->ar_groups[0],
			    AR_GROUPS / groups_per_block(query->node));
}

int access_ar_lft(const struct query *query)
{
	return access_table(query, query->node->ar_lft, LFT_SIZE / 16);
}

static bool may_stray(const u8 *info, const struct packet *packet)
{
	return !packet->is_smp && !(info[AR_EXCLUDED] & EXCLUDES_UD) &&
	       (!(info[AR_CAPS] & PER_SL_ON) || get16(info + AR_SLS) & BIT(packet->sl));
}

/* Without fast recovery a port that is down still gets its turn. An empty group drops all. */
static uint take_turn(struct vnode *node, uint group)
{
	uint per_block = groups_per_block(node), turn = node->tally[T_adaptive_hops]++;
	u8 ports[SWITCH_PORTS];
	uint count = 0;
	u64 mask = 0;

	if (group < AR_GROUPS)
		mask = get64(node->ar_groups[group / per_block] + group % per_block * 32UL + 24);
	for (int port = 1; port <= node->last_port; port++) {
		if (!(mask & BIT_ULL(port)))
			continue;
		if (node->ar_info[AR_FLAGS] & RECOVERY_ON &&
		    port_state(&node->ports[port]) != IB_PORT_ACTIVE)
			node->tally[T_recoveries]++;
		else
			ports[count++] = port;
	}
	return count ? ports[turn % count] : 255;
}

uint unicast_exit(struct vnode *node, const struct packet *packet)
{
	const u8 *entry = node->ar_lft + 4UL * packet->dlid;

	if (!(node->ar_info[AR_FLAGS] & AR_ON))
		return node->lft[packet->dlid];
	if (entry[0] >> 6 != STATE_STATIC && may_stray(node->ar_info, packet))
		return take_turn(node, get16(entry + 2));
	return adaptive & STATIC_BY_LFT ? node->lft[packet->dlid] : entry[1];
}
