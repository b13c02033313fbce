/* The parts of partitions and QoS rules that read the same in YAML and in OpenSM's files. */
#pragma once

#include "config/builder.h"

/* The keys of a rule in YAML, in the order of enum rule_side and enum rule_list. */
#define RULE_PORTS_NAMES "source", "destination", "either_end"
#define RULE_LIST_NAMES "service_id", "qos_class", "pkey", "allowed_pkeys"

/* ALL, ALL_CAS or adapters, and so on; SELECT_GUID if the word is none of them. */
enum port_selector keyword_selector(const char *word);
/* As partitions.conf spells it. */
const char *opensm_keyword(enum port_selector selector);
void guess_keyword(struct guess *guess);
/* With `abbreviated`, as in OpenSM's files, the start of a word will do. */
bool parse_membership(const char *text, bool abbreviated, enum membership *membership,
		      GError **error);

/* Names are found whatever their letter case; the first partition to have one keeps it. */
struct partition *builder_partition_named(const struct builder *builder, const char *name);
struct partition *builder_partition_keyed(const struct builder *builder, uint16_t pkey);
/* A `pkey` of 0 is for the caller to fill in, with builder_key_partition(). */
struct partition *builder_add_partition(struct builder *builder, const char *name, uint16_t pkey);
void builder_key_partition(struct builder *builder, struct partition *partition, uint16_t pkey);

/* The settings of a multicast group. Each dialect lists its names for them in this order. */
enum group_setting {
	GROUP_MTU,
	GROUP_RATE,
	GROUP_SL,
	GROUP_SCOPE,
	GROUP_QKEY,
	GROUP_TRAFFIC_CLASS,
	GROUP_FLOW_LABEL,
	GROUP_SETTINGS,
};

struct group_settings {
	unsigned given; /* a bit for each */
	unsigned values[GROUP_SETTINGS];
	uint16_t scopes; /* a bit for each: there is a group for every one */
};

bool parse_group_setting(struct group_settings *settings, enum group_setting which,
			 const char *text, enum dialect dialect, GError **error);
bool parse_mgid(const char *text, uint8_t *mgid, GError **error);
/* Adds a group to a partition that has its P_Key; with a NULL `mgid`, its IPoIB broadcast group. */
bool add_group(struct builder *builder, struct partition *partition, const uint8_t *mgid,
	       const struct group_settings *settings, GError **error);

/* `N` or `N-M`. P_Keys lose their membership bit. */
bool add_range(struct builder *builder, GArray **ranges, enum rule_list kind, const char *text,
	       GError **error);
bool parse_guid_range(const char *text, struct range *range, GError **error);
bool add_guid_range(struct builder *builder, struct port_selection *set, const char *text,
		    GError **error);
/* A keyword, a GUID or a range of them. */
bool add_member(struct builder *builder, struct partition *partition, const char *text,
		enum membership membership, GError **error);
bool add_port_name(struct builder *builder, struct port_selection *set, const char *text,
		   GError **error);
bool add_partition_members(struct builder *builder, struct port_selection *set, const char *name,
			   GError **error);
/* Makes *set if it is NULL. */
bool add_selection(struct builder *builder, struct port_selection **set,
		   const struct port_selection *other, GError **error);

struct qos_rule *builder_add_rule(struct builder *builder, GError **error);

/* What a rule gives a path. Each dialect lists its names for them in this order. */
enum rule_setting { RULE_SL, RULE_MTU, RULE_RATE, RULE_LIFETIME, RULE_SETTINGS };

bool parse_rule_setting(struct qos_rule *rule, enum rule_setting which, const char *text,
			enum dialect dialect, GError **error);
/*
 * Makes a rule match an upper-layer protocol: sdp, rds, iser, nvme, lustre, ipoib, srp or any.
 * `tcp_ports`, of struct range, may be NULL. The rule has its other criteria already.
 */
bool match_ulp(struct qos_rule *rule, const char *ulp, const GArray *tcp_ports, GError **error);
