/*
 * Policy: all settings that shape the fabric, and so must outlive a master. It holds no secret.
 * Immutable and reference-counted; every function here is pure.
 */
#pragma once

#include <glib.h>

#include "routing/routes.h"

struct tenant_table;

enum enforcement { ENFORCE_OFF, ENFORCE_INBOUND, ENFORCE_OUTBOUND, ENFORCE_BOTH };

/* The kinds of port that have VL settings of their own. QOS_ANY fills in for the others. */
enum qos_port_kind { QOS_ANY, QOS_ADAPTER, QOS_ROUTER, QOS_SWITCH_PORT, QOS_PORT0, QOS_KINDS };

enum { UNSET = 0xffff, VL_DROP = 15, VL_ARBITRATION_MAX = 64, TIME_CODE_MAX = 31 };

/* Zero, UNSET or NULL where nothing was said. */
struct vl_settings {
	unsigned max_vls;
	unsigned high_limit;
	GBytes *sl2vl;			/* a VL for each of the 16 SLs */
	GBytes *vlarb_high, *vlarb_low; /* pairs of VL and weight */
};

/* In the order of virt_enabled's values. KEEP: on only where another manager turned them on. */
enum virtual_ports { VIRTUAL_PORTS_KEEP, VIRTUAL_PORTS_OFF, VIRTUAL_PORTS_ON };

/* Annex A10. The maps say which of the rest are written; see ib/congestion.h. */
struct congestion_settings {
	bool enabled;

	unsigned switch_map;
	GBytes *victim_ports, *starvation_ports; /* masks as on the wire; NULL: no port */
	unsigned threshold, packet_size, starvation_threshold, marking_rate;
	GBytes *return_delay; /* a uint16_t */

	unsigned sl_map;
	bool per_sl;
	GBytes *timers, *increases, *triggers, *minimums; /* a uint16_t for each SL */
	GBytes *table;					  /* of uint16_t; may be NULL */
};

/* 0 stands for any. */
struct prefix_route {
	uint64_t prefix, router_guid;
};

struct policy {
	uint64_t subnet_prefix;
	unsigned lmc;
	bool lmc_on_switches; /* on enhanced ports 0 too */
	bool reassign_lids;
	unsigned sm_sl;
	unsigned max_vls; /* a count */

	/* Time codes and thresholds, as PortInfo and SwitchInfo hold them. */
	unsigned subnet_timeout;
	unsigned packet_lifetime;
	unsigned hoq_life, leaf_hoq_life;
	unsigned vl_stall_count, leaf_vl_stall_count;
	unsigned phy_errors_threshold, overrun_errors_threshold;
	/* What to write to the fields that enable widths and speeds; 0 leaves them alone. */
	unsigned link_width, link_speed, link_speed_ext;

	struct routing_options routing;
	unsigned adaptive_sls, adaptive_transports; /* masks */
	bool adaptive_fast_recovery;
	struct congestion_settings congestion;
	GArray *prefix_routes; /* of struct prefix_route, in the order of trying; may be NULL */

	unsigned enforcement; /* enum enforcement */
	bool allow_both_pkeys;
	unsigned virtual_ports; /* enum virtual_ports */
	GPtrArray *partitions;	/* of struct partition (policy/rules.h); has the default one */

	bool qos;
	struct vl_settings vls[QOS_KINDS];
	GPtrArray *qos_rules; /* of struct qos_rule; the first that matches applies */

	/* Private: derived by policy_finalise(). */
	struct partition_index *index;
	GArray *groups;
	const struct policy *base; /* after policy_derive(): owns all but the partitions */
};

/* A multicast group that the policy creates: the IPoIB broadcast groups, and any that it lists. */
struct policy_group {
	uint8_t mgid[GID_SIZE];
	uint32_t qkey, flow_label;
	uint16_t pkey;
	uint8_t mtu, rate; /* codes */
	uint8_t sl, traffic_class, scope;
};

/* An endpoint, as rules see it. */
struct policy_port {
	uint64_t guid;
	uint8_t node_type;
	bool is_manager;
	const char *name;
	uint8_t number;
	bool is_virtual; /* then `node_type` is its adapter's, and `name` is NULL */
	const struct tenant_table *tenants; /* that it may be a member of; NULL for files alone */
};

struct path_query {
	struct policy_port source, destination; /* needed only with `qos` */
	uint64_t service_id;
	uint16_t qos_class, pkey; /* the P_Key is that of the path, asked for or not */
	bool has_service_id, has_qos_class, has_sl;
	uint8_t sl;
	uint8_t lane, lanes; /* from routing */
};

struct path_qos {
	uint8_t sl;
	uint8_t mtu_limit, rate_limit; /* codes; 0: none */
	uint8_t lifetime;	       /* a time code */
};

const struct policy *policy_ref(const struct policy *policy);
void policy_unref(const struct policy *policy);

const struct policy_group *policy_groups(const struct policy *policy, size_t *count);
/* Appends the uint16_t P_Keys that a port should hold, the default partition's first. */
void policy_pkeys(const struct policy *policy, const struct policy_port *port, GArray *keys);
/* Which of a port's `keys` belongs at index 0, where `current` is now; 0 if none does. */
uint16_t policy_first_pkey(const struct policy *policy, const struct policy_port *port,
			   const GArray *keys, uint16_t current);
/* The highest P_Key, up to `highest`, that no partition and no tenant has; 0 if there is none. */
uint16_t policy_unused_pkey(const struct policy *policy, const struct tenant_table *tenants,
			    uint16_t highest);
/* Whether it keeps any ports apart: anything but one partition with all as full members. */
bool policy_isolates(const struct policy *policy);

/*
 * The SL and limits of a path. False if it cannot have the SL that the query asks for, or if the
 * QoS rule that it matches does not allow its P_Key (another that the ports share may do).
 */
bool policy_path(const struct policy *policy, const struct path_query *query, struct path_qos *qos);

/*
 * The SL for traffic that the policy puts on `sl` and routing on `lane` of `lanes`. With one lane
 * it is `sl`. Multicast travels on lane 0, so a group's SL is policy_lane_sl(group->sl, 0, lanes).
 */
uint8_t policy_lane_sl(unsigned sl, unsigned lane, unsigned lanes);
/* What applies to a kind of port: nothing if QoS is off. The tables are the policy's. */
struct vl_settings policy_vl_settings(const struct policy *policy, enum qos_port_kind kind);
