/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The firmware's part: the agents that answer MADs. Each management class has a table of
 * attributes, so a new attribute is one function and one row, and a new class is one more table
 * in agent.c.
 */
#pragma once

#include "vib.h"

/* The status of a reply. */
enum { OK = 0, BAD_VERSION = 0x04, BAD_ATTRIBUTE = 0x0c, BAD_VALUE = 0x1c };

enum { ON_ADAPTERS = 1, ON_SWITCHES = 2, ON_ALL = 3 };

struct query {
	struct vnode *node;
	u8 in_port;
	bool set;
	u32 modifier;
	u8 *data; /* the attribute, which the reply overwrites */
};

/* A table of these ends with an empty row. */
struct mad_attribute {
	__be16 id;
	u8 where;
	int (*access)(const struct query *query); /* does a Get or a Set; returns the status */
};

extern const struct mad_attribute subnet_attributes[], performance_attributes[];
extern const struct mad_attribute congestion_attributes[];

/* An adapter takes port 0 to mean the one that the MAD came in by. */
static inline struct port *port_named(struct vnode *node, uint number)
{
	return number > node->last_port ? NULL : &node->ports[node->is_switch ? number : 1];
}

/* adaptive.c */
int access_general_info(const struct query *query);
int access_ar_info(const struct query *query);
int access_ar_groups(const struct query *query);
int access_ar_lft(const struct query *query);

/* port_info.c */
void port_power_on(struct port *port);
int access_port_info(const struct query *query);

/* vports.c */
int access_virtualization_info(const struct query *query);
int access_vport_info(const struct query *query);
int access_vnode_info(const struct query *query);
int access_vport_states(const struct query *query);
int access_vnode_description(const struct query *query);
int access_vport_guids(const struct query *query);
int access_vport_pkeys(const struct query *query);
