/* The survey's stages, its models with their firmware and latencies, and its result. */
#include <string.h>

#include "survey/private.h"

enum { SILENCES_PER_MODEL = 8 };
/* Devices say what they are, so these bound what lies can add to the result. */
enum { MODELS_MAX = 256, VERSIONS_MAX = 64 };

static pass_visit_fn *const stages[] = { survey_device, survey_ar_entries, survey_ar_groups,
					 judge_ar_tables };

static int compare_models(const void *a, const void *b, void *unused)
{
	static const wire_field fields[] = { NI_TYPE, NI_VENDOR_ID, NI_DEVICE_ID, NI_REVISION };
	int order = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(fields) && !order; i++)
		order = guid_order(wire_get(a, fields[i]), wire_get(b, fields[i]));
	return order;
}

static int compare_attributes(const void *a, const void *b, void *unused)
{
	return guid_order(GPOINTER_TO_UINT(a), GPOINTER_TO_UINT(b));
}

static void free_answers(void *answers)
{
	g_array_unref(((struct answers *)answers)->round_trips_us);
	g_free(answers);
}

static void free_model(void *arg)
{
	struct model *model = arg;

	g_tree_unref(model->answers);
	json_decref(model->firmware);
	g_free(model);
}

/* Past the limit, the rest are one model that is all zero. */
struct model *model_of(struct survey *survey, const struct node *node)
{
	static const uint8_t rest[NODE_INFO_SIZE];
	bool has_place = g_tree_nnodes(survey->models) < MODELS_MAX ||
			 g_tree_lookup(survey->models, node->info);
	const uint8_t *info = has_place ? node->info : rest;
	struct model *model = g_tree_lookup(survey->models, info);

	if (model)
		return model;
	model = g_new0(struct model, 1);
	memcpy(model->info, info, NODE_INFO_SIZE);
	model->answers = g_tree_new_full(compare_attributes, NULL, NULL, free_answers);
	model->firmware = json_object();
	g_tree_insert(survey->models, model->info, model);
	return model;
}

static struct answers *answers_of(struct survey *survey, const struct node *node,
				  uint16_t attribute)
{
	GTree *tree = model_of(survey, node)->answers;
	struct answers *answers = g_tree_lookup(tree, GUINT_TO_POINTER(attribute));

	if (!answers) {
		answers = g_new0(struct answers, 1);
		answers->round_trips_us = g_array_new(false, false, sizeof(uint32_t));
		g_tree_insert(tree, GUINT_TO_POINTER(attribute), answers);
	}
	return answers;
}

static void answered(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	struct answers *answers = answers_of(pass->arg, port->node, request->attribute);

	answers->silent += reply->outcome == MAD_SILENT;
	answers->refused += reply->outcome == MAD_REFUSED;
	if (reply->outcome == MAD_OK)
		g_array_append_vals(answers->round_trips_us, &reply->round_trip_us, 1);
	if ((reply->outcome == MAD_OK || reply->outcome == MAD_REFUSED) && port_reachable(port))
		take_device_answer(pass, port, request, reply->data);
}

void survey_get_tagged(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
		       uint32_t tag)
{
	const struct answers *answers = answers_of(pass->arg, port->node, attribute);
	struct smp_request request = {
		.method = METHOD_GET, .attribute = attribute, .modifier = modifier, .tag = tag
	};

	if (answers->round_trips_us->len || answers->silent < SILENCES_PER_MODEL)
		pass_send(pass, port, &request, answered);
}

void survey_judge(struct survey *survey, const struct node *node, enum fact fact, bool holds)
{
	struct model *model = model_of(survey, node);

	(holds ? model->agree : model->disagree)[fact]++;
}

static int compare_times(const void *a, const void *b)
{
	return guid_order(*(const uint32_t *)a, *(const uint32_t *)b);
}

static json_t *describe_answers(unsigned attribute, struct answers *answers)
{
	GArray *times = answers->round_trips_us;
	json_t *row = json_pack("{so si si si}", "attribute", json_sprintf("0x%04x", attribute),
				"answered", times->len, "refused", answers->refused, "silent",
				answers->silent);

	g_array_sort(times, compare_times);
	if (times->len)
		json_object_update_new(
			row, json_pack("{si si si}", "least_us", g_array_index(times, uint32_t, 0),
				       "median_us", g_array_index(times, uint32_t, times->len / 2),
				       "most_us", g_array_index(times, uint32_t, times->len - 1)));
	return row;
}

static json_t *describe_model(const struct model *model)
{
	static const char *const types[] = { "other", "adapter", "switch", "router" };
	g_autofree char *name = model_name(model);
	json_t *smps = json_array();

	for_each_in_tree (entry, model->answers)
		json_array_append_new(smps,
				      describe_answers(GPOINTER_TO_UINT(g_tree_node_key(entry)),
						       g_tree_node_value(entry)));
	return json_pack("{ss ss si si sO so}", "model", name, "type",
			 types[wire_get(model->info, NI_TYPE)], "ports",
			 (int)wire_get(model->info, NI_PORT_COUNT), "count", model->count,
			 "firmware", model->firmware, "smps", smps);
}

static void drop_readings(struct survey *survey)
{
	g_tree_destroy(g_tree_ref(survey->models)); /* empties it */
	g_hash_table_remove_all(survey->capabilities);
	g_hash_table_remove_all(survey->samples);
	g_clear_pointer(&survey->inventory, inventory_free);
}

static void conclude(struct survey *survey)
{
	const struct sm *sm = survey->sm;
	json_t *models = json_array();

	for_each_in_tree (entry, survey->models)
		json_array_append_new(models, describe_model(g_tree_node_value(entry)));
	survey->result = json_pack("{ss sb sI so so}", "version", IBSMD_VERSION, "observer",
				   sm->config->observe, "took_ms",
				   (json_int_t)(loop_now_ms(sm->loop) - survey->began_ms), "models",
				   models, "facts", describe_facts(survey));
	survey->stage = 0;
	drop_readings(survey);
}

static void count_firmware(struct pass *pass)
{
	struct survey *survey = pass->creator;

	for_each_node (node, survey->sm->fabric) {
		const struct device *device =
			g_hash_table_lookup(survey->inventory->devices, &node->guid);

		if (!device || device->problem)
			continue;

		json_t *counts = model_of(survey, node)->firmware;
		g_autofree char *version = firmware_text(device);
		const json_t *count = json_object_get(counts, version);

		if (count || json_object_size(counts) < VERSIONS_MAX)
			json_object_set_new(counts, version,
					    json_integer(json_integer_value(count) + 1));
	}
	conclude(survey);
}

static void next_stage(struct survey *survey);

static void stage_ended(struct pass *pass)
{
	next_stage(pass->arg);
}

static void next_stage(struct survey *survey)
{
	g_autoptr(GPtrArray) nodes = fabric_present_nodes(survey->sm->fabric);

	if (survey->stage < G_N_ELEMENTS(stages))
		pass_start(survey->sm, nodes, stages[survey->stage++], stage_ended, survey)
			->patient = true;
	else
		inventory_read(survey->inventory, survey->sm, nodes, read_firmware, count_firmware,
			       survey);
}

void survey_start(struct survey *survey)
{
	if (survey->stage)
		return;
	json_decref(g_steal_pointer(&survey->result));
	survey->began_ms = loop_now_ms(survey->sm->loop);
	survey->inventory = inventory_new();
	next_stage(survey);
}

json_t *survey_result(const struct survey *survey)
{
	return survey->result;
}

struct survey *survey_new(struct sm *sm)
{
	struct survey *survey = g_new0(struct survey, 1);

	survey->sm = sm;
	survey->models = g_tree_new_full(compare_models, NULL, NULL, free_model);
	survey->capabilities = guid_set_new();
	survey->samples = g_hash_table_new_full(guid_hash, g_int64_equal, g_free, ar_sample_free);
	return survey;
}

void survey_free(struct survey *survey)
{
	g_tree_unref(survey->models);
	g_hash_table_unref(survey->capabilities);
	g_hash_table_unref(survey->samples);
	g_clear_pointer(&survey->inventory, inventory_free);
	json_decref(survey->result);
	g_free(survey);
}
