/* What the survey's files share. */
#pragma once

#include "core/pass.h"
#include "ib/nvidia.h"
#include "survey/inventory.h"
#include "survey/survey.h"

/* facts.c states each. */
enum fact {
	FACT_PORT_STATES,
	FACT_CAPABILITIES,
	FACT_AR_INFO,
	FACT_AR_STATIC_PORTS,
	FACT_AR_GROUPS,
	FACT_AR_SUBGROUPS,
	FACT_AR_OUT_OF_ORDER,
	FACT_VPORT_SUPPORT,
	FACT_VPORT_LAYOUT,
	FACT_VPORT_INDEX,
	FACT_VPORT_STATES,
	FACT_VPORT_PKEYS,
	FACT_PLANES,
	FACT_COUNT,
};

/* How the devices of one model have answered one attribute. */
struct answers {
	GArray *round_trips_us; /* of uint32_t */
	unsigned refused, silent;
};

/* Devices with the same vendor, device ID, revision and type. */
struct model {
	uint8_t info[NODE_INFO_SIZE]; /* of the first */
	unsigned count, samples;
	GTree *answers;	  /* by attribute ID */
	json_t *firmware; /* how many run each version */
	unsigned agree[FACT_COUNT], disagree[FACT_COUNT];
};

struct survey {
	struct sm *sm;
	json_t *result;
	size_t stage; /* 0 unless it runs */
	uint64_t began_ms;
	GTree *models;
	GHashTable *capabilities; /* by node GUID: the first word of GeneralInfo's, if it has shown
				     it */
	GHashTable *samples;	  /* by node GUID: struct ar_sample */
	struct inventory *inventory;
};

/* survey.c */
struct model *model_of(struct survey *survey, const struct node *node);
/* A Get, unless that model has only ever been silent on it. */
void survey_get_tagged(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
		       uint32_t tag);
#define survey_get(pass, port, attribute, modifier) \
	survey_get_tagged(pass, port, attribute, modifier, 0)
void survey_judge(struct survey *survey, const struct node *node, enum fact fact, bool holds);

/* `data` is NULL if the device refused. Silence judges nothing, since the SMP may have been lost.
 */
typedef void survey_answer_fn(struct pass *pass, struct port *port,
			      const struct smp_request *request, const uint8_t *data);

/* devices.c */
pass_visit_fn survey_device;
survey_answer_fn take_device_answer;

/* adaptive.c, in the order of their use */
survey_answer_fn take_adaptive_answer;
pass_visit_fn survey_ar_entries, survey_ar_groups, judge_ar_tables;
void ar_sample_free(void *sample);

/* facts.c */
json_t *describe_facts(const struct survey *survey);
/* Such as "0002c9:d2f0 rev a0", for g_free(). */
char *model_name(const struct model *model);

#define for_each_in_tree(entry, tree) \
	for (GTreeNode *entry = g_tree_node_first(tree); entry; entry = g_tree_node_next(entry))
