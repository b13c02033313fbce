/* The inferred facts that Gets can test. docs/hardware.md lists the same IDs. */
#include "survey/private.h"

#define NO_AR "no switch has adaptive routing on"
#define NO_VPORTS "no adapter has virtual ports enabled"

static const struct {
	const char *id, *statement, *untestable;
} facts[FACT_COUNT] = {
	[FACT_PORT_STATES] = { "port_states",
			       "SwitchPortStateTable shows each port's state, the even port in the high half of a byte",
			       "no switch shows that table" },
	[FACT_CAPABILITIES] = { "capabilities",
				"GeneralInfo with modifier 4 is a mask of capabilities, in which only switches have adaptive routing, and of one kind",
				"no device of NVIDIA's shows it" },
	[FACT_AR_INFO] = { "ar_info", "ARInfo with modifier 0 shows a switch's settings",
			   "no switch claims adaptive routing" },
	[FACT_AR_STATIC_PORTS] = { "ar_static_ports",
				   "The adaptive table's modifier is LID / 16, and its static ports equal the LFT",
				   NO_AR },
	[FACT_AR_GROUPS] = { "ar_groups",
			     "The group table's modifier is the block, and every port of a group leads closer to its destination",
			     NO_AR ", or all its entries are static" },
	[FACT_AR_SUBGROUPS] = { "ar_subgroups",
				"ARInfo has the number of active subgroups less one",
				NO_AR ", or its groups fit both readings or neither" },
	[FACT_AR_OUT_OF_ORDER] = { "ar_out_of_order",
				   "Entries are adaptive only for adapters with capability bit 30",
				   NO_AR ", or all its entries are static" },
	[FACT_VPORT_SUPPORT] = { "vport_support",
				 "Either capability bit means that an adapter has VirtualizationInfo",
				 "no adapter claims virtual ports" },
	[FACT_VPORT_LAYOUT] = { "vport_layout",
				"VPortInfo of index 0 has the port's own GUID, and its state in the high half of the first byte",
				NO_VPORTS },
	[FACT_VPORT_INDEX] = { "vport_index",
			       "A virtual port's index is in the high half of the modifier",
			       NO_VPORTS ", with a guest running" },
	[FACT_VPORT_STATES] = { "vport_states",
				"VPortState uses the values of PortState, the even index in the high half of a byte",
				NO_VPORTS },
	[FACT_VPORT_PKEYS] = { "vport_pkeys",
			       "VPortPKeyTable takes the index in the high half of the modifier, and the block in the low half",
			       NO_VPORTS },
	[FACT_PLANES] = { "planes",
			  "The chips of a multi-plane switch share a system GUID and have template 4 of HierarchyInfo",
			  "no switch shows either sign" },
};

char *model_name(const struct model *model)
{
	return g_strdup_printf("%06x:%04x rev %x", (unsigned)wire_get(model->info, NI_VENDOR_ID),
			       (unsigned)wire_get(model->info, NI_DEVICE_ID),
			       (unsigned)wire_get(model->info, NI_REVISION));
}

static json_t *describe_fact(const struct survey *survey, enum fact fact)
{
	json_t *refuted_by = json_array();
	unsigned agree = 0, disagree = 0;

	for_each_in_tree (entry, survey->models) {
		const struct model *model = g_tree_node_value(entry);
		g_autofree char *name = model_name(model);

		agree += model->agree[fact];
		disagree += model->disagree[fact];
		if (model->disagree[fact])
			json_array_append_new(refuted_by, json_string(name));
	}

	const char *verdict = disagree ? "refuted" : agree ? "confirmed" : "not testable here";

	return json_pack("{ss ss ss ss* si si so}", "fact", facts[fact].id, "statement",
			 facts[fact].statement, "verdict", verdict, "reason",
			 agree || disagree ? NULL : facts[fact].untestable, "agree", agree,
			 "disagree", disagree, "refuted_by", refuted_by);
}

json_t *describe_facts(const struct survey *survey)
{
	json_t *all = json_array();

	for (enum fact fact = 0; fact < FACT_COUNT; fact++)
		json_array_append_new(all, describe_fact(survey, fact));
	return all;
}
